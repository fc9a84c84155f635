#include "backends/mpi/calls.h"

#include <array>
#include <thread>

#include "core/support/error.h"
#include "core/support/stopwatch.h"

namespace passl::mpi {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("{} failed: {}", call, text.data());
}

Channel::Channel(MPI_Comm among, int group) {
  PASSL_MPI(MPI_Comm_split, among, group, 0, &communicator_);
}

void Channel::barrier() const {
  MPI_Request request{};
  PASSL_MPI(MPI_Ibarrier, communicator_, &request);
  wait_for(request);
}

void wait_for(MPI_Request& request, const std::function<void()>& meanwhile) {
  constexpr double kSpinSeconds = 100e-6;
  const Stopwatch watch;
  for (int done = 0;;) {
    PASSL_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return;
    const double waited = watch.seconds();
    if (waited < kSpinSeconds) continue;
    if (meanwhile) meanwhile();
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(waited / 8, 1e-3)));
  }
}

}  // namespace passl::mpi
