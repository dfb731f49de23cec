#include "check/host/traps.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csignal>
#include <map>
#include <optional>

#include "watch/watch.hpp"

namespace zcopy::checker {
namespace {

struct Trap {
  size_t end;
  std::shared_ptr<const Hazard> hazard;
};

// No code touches the program's memory while it holds the mutex, so the handler may take it.
struct Traps {
  Mutex mutex;
  std::map<size_t, Trap> by_start;
  std::vector<struct sigaction> earlier_handlers;
  uint64_t generation = 0;  // Counts the times that traps were cleared.

  auto first_after(size_t address) {
    auto trap = by_start.upper_bound(address);
    return trap != by_start.begin() && std::prev(trap)->second.end > address ? std::prev(trap)
                                                                             : trap;
  }

  // Returns the first trap that it removed.
  std::shared_ptr<const Hazard> clear(Span addresses) {
    const size_t page = page_size();
    const Span pages{addresses.begin / page * page, (addresses.end + page - 1) / page * page};
    std::shared_ptr<const Hazard> removed;
    for (auto next = first_after(pages.begin); next != by_start.end() && next->first < pages.end;) {
      const auto [begin, trap] = *next;
      next = by_start.erase(next);
      const Span cut{std::max(begin, pages.begin), std::min(trap.end, pages.end)};
      mprotect(pointer_to(cut.begin), cut.bytes(), PROT_READ | PROT_WRITE);
      if (begin < cut.begin) by_start[begin] = {cut.begin, trap.hazard};
      if (cut.end < trap.end) by_start[cut.end] = trap;
      if (!removed) removed = trap.hazard;
      ++generation;
    }
    return removed;
  }
};

Traps& traps() {
  static auto* const instance = new Traps;
  return *instance;
}

struct Fault {
  size_t instruction;
  bool is_write;
};

#ifdef __x86_64__
Fault fault_of(const void* context) {
  const auto& registers = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs;
  return {static_cast<size_t>(registers[REG_RIP]), (registers[REG_ERR] & 2) != 0};
}
#else
Fault fault_of(const void* /*context*/) { return {}; }
#endif

// Another thread may have cleared the trap first, so a fault is tried again if any was cleared.
// After that it goes to the earlier handlers, one older each time that the same fault comes back:
// LLVM's handler, for one, answers a fault by restoring ours.
void pass_on(int signal, siginfo_t* info, void* context) {
  struct Seen {
    void* address;
    uint64_t generation;
    size_t passes;
  };
  [[gnu::tls_model("initial-exec")]] thread_local Seen last{};
  struct sigaction handler {};
  {
    const Lock lock(traps().mutex);
    if (last.address != info->si_addr) last.passes = 0;
    last.address = info->si_addr;
    const bool cleared = std::exchange(last.generation, traps().generation) != traps().generation;
    if (cleared && info->si_code == SEGV_ACCERR) return;
    const auto& earlier = traps().earlier_handlers;
    handler = earlier[earlier.size() - 1 - std::min(last.passes++, earlier.size() - 1)];
  }
  if (handler.sa_handler == SIG_DFL || handler.sa_handler == SIG_IGN) {
    sigaction(signal, &handler, nullptr);
    raise(signal);
  } else if ((handler.sa_flags & SA_SIGINFO) != 0) {
    handler.sa_sigaction(signal, info, context);
  } else {
    handler.sa_handler(signal);
  }
}

// Reporting is not async-signal-safe, but this signal is synchronous: it comes from code that reads
// results, which does not hold the allocator's locks. The checker's own accesses are not reported.
void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  std::shared_ptr<const Hazard> hazard;
  if (info->si_code == SEGV_ACCERR) {
    const Lock lock(traps().mutex);
    const size_t address = address_of(info->si_addr);
    const auto trap = traps().first_after(address);
    if (trap != traps().by_start.end() && trap->first <= address) {
      hazard = traps().clear({trap->first, trap->second.end});
    }
  }
  const Fault fault = fault_of(context);
  if (hazard && (hazard->bans_writes || !fault.is_write) && !Mutex::any_is_held())
    report_access(*hazard, Stack::at_fault(fault.instruction));
  if (!hazard) pass_on(signal, info, context);
  errno = saved_errno;
}

void before_io(const void* block, size_t bytes, bool fills) {
  if (Mutex::any_is_held() || bytes == 0) return;
  const int saved_errno = errno;
  std::shared_ptr<const Hazard> hazard;
  {
    const Lock lock(traps().mutex);
    hazard = traps().clear({address_of(block), address_of(block) + bytes});
  }
  if (hazard && (hazard->bans_writes || !fills)) report_access(*hazard, Stack::here());
  errno = saved_errno;
}

// Programs and drivers install handlers at any time, so this is checked whenever traps are set.
void install_handler() {
  struct sigaction current {};
  sigaction(SIGSEGV, nullptr, &current);
  if (current.sa_sigaction == on_fault) return;
  traps().earlier_handlers.push_back(current);
  struct sigaction ours {};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &ours, nullptr);
}

}  // namespace

void report_access(const Hazard& hazard, const Stack& where) {
  report(hazard.kind, *hazard.subject, hazard.cause.at(where), hazard.what, hazard.cause);
}

void start_traps() {
  pthread_atfork([] { traps().mutex.lock(); }, [] { traps().mutex.unlock(); },
                 [] { traps().mutex.unlock(); });
  if (void* set = dlsym(RTLD_DEFAULT, "zcopy_preload_on_io"))
    reinterpret_cast<decltype(&zcopy_preload_on_io)>(set)(before_io);
}

void set_traps(const Spans& addresses, const Hazard& hazard) {
  const auto shared = std::make_shared<const Hazard>(hazard);
  const Lock lock(traps().mutex);
  for (const Span span : addresses) {
    const Span pages = pages_within(span);
    if (pages.begin >= pages.end) continue;
    install_handler();
    traps().clear(pages);
    if (mprotect(pointer_to(pages.begin), pages.bytes(), PROT_NONE) == 0) {
      traps().by_start[pages.begin] = {pages.end, shared};
    }
  }
}

void clear_traps(const Spans& addresses) {
  const Lock lock(traps().mutex);
  for (const Span span : addresses) traps().clear(span);
}

Spans trapped_within(Span addresses) {
  Spans found;
  const Lock lock(traps().mutex);
  for (auto trap = traps().first_after(addresses.begin);
       trap != traps().by_start.end() && trap->first < addresses.end; ++trap) {
    found.add({trap->first, trap->second.end});
  }
  return found;
}

}  // namespace zcopy::checker
