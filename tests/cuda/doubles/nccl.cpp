// Ranks are threads. A launch runs when every rank's stream has reached one, and all must be alike.

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include <nccl.h>

#include "tests/cuda/doubles/machine.h"

using namespace passl::test::gpu;

namespace {

struct Call {
  enum Kind : uint8_t { all_reduce, all_gather, reduce_scatter, broadcast, reduce, send, receive };

  Kind kind;
  const char* in;
  char* out;
  size_t count;
  ncclDataType_t type;
  int root;  // or the peer
  bool is_captured = false;

  size_t bytes() const { return count * (type == ncclFloat32 ? 4 : (type == ncclUint8 ? 1 : 2)); }
};
using Launch = std::vector<Call>;

struct Clique {
  std::set<int> gpus;
  std::map<int, Launch> arrived;  // by rank
  int64_t meetings = 0;
  std::map<int, Call>
      alone;  // by rank: a send or receive outside a group, which waits for its peer
  std::condition_variable_any met;
};

std::map<int64_t, std::shared_ptr<Clique>> cliques;
int64_t ids = 0;

void copy(char* to, const char* from, size_t bytes) {
  check_device_range(to, bytes);
  check_device_range(from, bytes);
  std::memmove(to, from, bytes);
}

/// `calls` has one for each rank.
void perform_collective(const Launch& calls) {
  const Call& first = calls[0];
  const size_t bytes = first.bytes();
  const bool sums = first.kind != Call::all_gather && first.kind != Call::broadcast;
  std::vector<float> total(first.count * (first.kind == Call::reduce_scatter ? calls.size() : 1));
  for (const Call& call : calls) {
    if (call.kind != first.kind || call.count != first.count || call.type != first.type ||
        call.root != first.root || (sums && call.type != ncclFloat32)) {
      abort_with("the ranks' collectives do not match");
    }
    if (call.is_captured != first.is_captured) abort_with("only some ranks captured a collective");
    if (!sums) continue;
    check_device_range(call.in, total.size() * sizeof(float));
    for (size_t i = 0; i < total.size(); ++i)
      total[i] += reinterpret_cast<const float*>(call.in)[i];
  }
  for (size_t rank = 0; rank < calls.size(); ++rank) {
    const Call& call = calls[rank];
    if (call.kind == Call::broadcast) copy(call.out, calls[call.root].in, bytes);
    for (size_t from = 0; call.kind == Call::all_gather && from < calls.size(); ++from) {
      copy(call.out + from * bytes, calls[from].in, bytes);
    }
    if (!sums || (call.kind == Call::reduce && call.root != static_cast<int>(rank))) continue;
    check_device_range(call.out, bytes);
    std::memcpy(call.out, &total[call.kind == Call::reduce_scatter ? rank * call.count : 0], bytes);
  }
}

void perform(std::map<int, Launch>& launches) {
  for (auto& [rank, launch] : launches) {
    for (const Call sent : launch) {
      if (sent.kind != Call::send) continue;
      Launch& theirs = launches.at(sent.root);
      const auto match = std::ranges::find_if(theirs, [&, from = rank](const Call& call) {
        return call.kind == Call::receive && call.root == from && call.out != nullptr;
      });
      if (match == theirs.end() || match->bytes() != sent.bytes())
        abort_with("a send has no receive");
      copy(std::exchange(match->out, nullptr), sent.in, sent.bytes());
    }
  }
  for (auto& [rank, launch] : launches) {
    std::erase_if(launch, [](const Call& call) {
      if (call.kind == Call::receive && call.out != nullptr) abort_with("a receive has no send");
      return call.kind == Call::send || call.kind == Call::receive;
    });
    if (launch.size() != launches.at(0).size()) abort_with("the ranks' groups do not match");
  }
  for (size_t i = 0; i < launches.at(0).size(); ++i) {
    Launch calls;
    for (const auto& [rank, launch] : launches) calls.push_back(launch[i]);
    perform_collective(calls);
  }
}

}  // namespace

struct ncclComm {
  std::shared_ptr<Clique> clique;
  int rank;
  int size;
  bool has_connected = false;
};

namespace {

struct Group {
  int depth = 0;
  Launch calls;
  ncclComm_t ranks = nullptr;
  cudaStream_t stream = nullptr;
};
thread_local Group group;

void meet(const ncclComm& self, const Launch& launch) {
  Clique& clique = *self.clique;
  clique.arrived[self.rank] = launch;
  if (std::ssize(clique.arrived) == self.size) {
    perform(clique.arrived);
    clique.arrived.clear();
    ++clique.meetings;
    return clique.met.notify_all();
  }
  const auto is_over = [&, before = clique.meetings] { return clique.meetings > before; };
  if (!clique.met.wait_for(mutex(), std::chrono::seconds(120), is_over)) {
    abort_with("a rank never came to a collective");
  }
}

/// Nothing is buffered: both ends must be at the head of their streams at once.
void meet_peer(const ncclComm& self, const Call& call) {
  Clique& clique = *self.clique;
  const auto peer = clique.alone.find(call.root);
  if (peer != clique.alone.end() && peer->second.root == self.rank) {
    const Call other = peer->second;
    if (other.kind == call.kind || other.bytes() != call.bytes())
      abort_with("two ranks' transfers are in different orders");
    const bool sends = call.kind == Call::send;
    copy(sends ? other.out : call.out, sends ? call.in : other.in, call.bytes());
    clique.alone.erase(peer);
    return clique.met.notify_all();
  }
  clique.alone[self.rank] = call;
  const auto is_over = [&] { return !clique.alone.contains(self.rank); };
  if (!clique.met.wait_for(mutex(), std::chrono::seconds(120), is_over)) {
    abort_with("a rank never came to a transfer");
  }
}

ncclResult_t submit(Call call, ncclComm_t ranks, cudaStream_t stream) {
  if (call.root < 0 || call.root >= ranks->size) return ncclInvalidArgument;
  if (group.depth == 0 && call.kind >= Call::send) {
    const Lock lock;
    if (forbid_in_capture("a transfer between stages") != cudaSuccess) return ncclInvalidUsage;
    const auto work = [self = *ranks, call] { meet_peer(self, call); };
    return enqueue(stream, work) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
  }
  ncclGroupStart();
  call.is_captured = is_capturing();
  group.calls.push_back(call);
  group.ranks = ranks;
  group.stream = stream;
  return ncclGroupEnd();
}

Call call_of(Call::Kind kind, const void* in, void* out, size_t count, ncclDataType_t type,
             int root = 0) {
  return {kind, static_cast<const char*>(in), static_cast<char*>(out), count, type, root};
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  const Lock lock;
  cliques[++ids] = std::make_shared<Clique>();
  std::memcpy(uniqueId, &ids, sizeof ids);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  const Lock lock;
  int64_t id = 0;
  std::memcpy(&id, &commId, sizeof id);
  if (!cliques.contains(id)) return ncclInvalidArgument;
  if (!cliques[id]->gpus.insert(current_gpu()).second) return ncclInvalidUsage;
  *comm = new ncclComm{cliques[id], rank, nranks};
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (cudaDeviceSynchronize() != cudaSuccess) return ncclUnhandledCudaError;
  const Lock lock;
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t /*comm*/, ncclResult_t* asyncError) {
  *asyncError = machine().network_is_down ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return "in the double"; }

ncclResult_t ncclGroupStart() {
  ++group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group.depth == 0) return ncclInvalidUsage;
  if (--group.depth > 0 || group.calls.empty()) return ncclSuccess;
  const Lock lock;
  const Group ended = std::exchange(group, {});
  if (!std::exchange(ended.ranks->has_connected, true) &&
      forbid_in_capture("NCCL's first collective") != cudaSuccess) {
    return ncclUnhandledCudaError;
  }
  const auto work = [self = *ended.ranks, calls = ended.calls] { meet(self, calls); };
  return enqueue(ended.stream, work) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  if (op != ncclSum) return ncclInvalidArgument;
  return submit(call_of(Call::all_reduce, sendbuff, recvbuff, count, datatype), comm, stream);
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  return submit(call_of(Call::all_gather, sendbuff, recvbuff, sendcount, datatype), comm, stream);
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  if (op != ncclSum) return ncclInvalidArgument;
  return submit(call_of(Call::reduce_scatter, sendbuff, recvbuff, recvcount, datatype), comm,
                stream);
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit(call_of(Call::broadcast, sendbuff, recvbuff, count, datatype, root), comm, stream);
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  if (op != ncclSum) return ncclInvalidArgument;
  return submit(call_of(Call::reduce, sendbuff, recvbuff, count, datatype, root), comm, stream);
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(call_of(Call::send, sendbuff, nullptr, count, datatype, peer), comm, stream);
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit(call_of(Call::receive, nullptr, recvbuff, count, datatype, peer), comm, stream);
}
