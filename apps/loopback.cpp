// A library that --nproc preloads into mpirun, to change two things for which it has no setting.

#include <csignal>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// mpirun runs with SIGTERM blocked (jobs/launch/relaunch.cpp), and gets SIGRTMIN if its parent is
// killed. It must then end the ranks and remove their shared memory, as it does at a SIGTERM.
[[gnu::constructor]] static void end_with_parent() {
  std::signal(SIGRTMIN, [](int /*signal*/) {
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &term, nullptr);
    std::raise(SIGTERM);
  });
}

// Open MPI 4's mpirun listens on every address of the machine for daemons on other hosts. This
// replacement of bind() restricts it to the loopback address.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int bind(int socket, const sockaddr* address, socklen_t length) noexcept {
  const auto bind_to = [&](const void* place) {
    return static_cast<int>(syscall(SYS_bind, socket, place, length));
  };
  if (address->sa_family == AF_INET && length == sizeof(sockaddr_in)) {
    sockaddr_in narrowed = *reinterpret_cast<const sockaddr_in*>(address);
    narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return bind_to(&narrowed);
  }
  if (address->sa_family == AF_INET6 && length == sizeof(sockaddr_in6)) {
    sockaddr_in6 narrowed = *reinterpret_cast<const sockaddr_in6*>(address);
    narrowed.sin6_addr = in6addr_loopback;
    return bind_to(&narrowed);
  }
  return bind_to(address);
}
