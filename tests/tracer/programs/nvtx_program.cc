// Uses NVTX as programs do, with no GPU: nvtx_program SCENE.

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

void require(bool condition) {
  if (!condition) std::abort();
}

void range(const char* name, std::chrono::microseconds length = {}) {
  nvtxRangePushA(name);
  if (length.count() > 0) std::this_thread::sleep_for(length);
  nvtxRangePop();
}

void ranges(const char* name, int count) {
  for (int i = 0; i < count; ++i) range(name);
}

nvtxEventAttributes_t attributes_of(const char* text) {
  return {.version = NVTX_VERSION,
          .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
          .messageType = NVTX_MESSAGE_TYPE_ASCII,
          .message = {.ascii = text}};
}

void work_through(int worker, const std::vector<nvtxRangeId_t>& queued) {
  const std::string name = "worker " + std::to_string(worker);
  nvtxNameOsThreadA(static_cast<std::uint32_t>(::syscall(SYS_gettid)), name.c_str());
  auto* const engine = nvtxDomainCreateA("engine");
  nvtxEventAttributes_t layer = attributes_of(nullptr);
  layer.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  layer.message.registered = nvtxDomainRegisterStringA(engine, "layer");
  for (const nvtxRangeId_t id : queued) {
    nvtxRangeEnd(id);
    nvtxRangePushA("request");
    range("decode", 500us);
    nvtxRangePushA("model");
    for (int i = 0; i < 3; ++i) {
      nvtxDomainRangePushEx(engine, &layer);
      std::this_thread::sleep_for(300us);
      nvtxDomainRangePop(engine);
    }
    nvtxRangePop();
    nvtxMarkA("replied");
    nvtxRangePop();
  }
}

// Four workers, each with 25 requests that the main thread has queued.
void serve() {
  std::array<std::vector<nvtxRangeId_t>, 4> queues;
  std::vector<std::jthread> workers;
  for (std::vector<nvtxRangeId_t>& queue : queues) {
    while (queue.size() < 25) queue.push_back(nvtxRangeStartA("queued"));
    workers.emplace_back(work_through, workers.size(), std::cref(queue));
  }
}

void use_every_form() {
  nvtxNameOsThreadW(static_cast<std::uint32_t>(::pthread_self()), L"chef d'\u00e9quipe");
  require(nvtxRangePop() < 0);
  require(nvtxRangePushW(L"wide \u00e9\u4e16\U0001F600") == 0);
  require(nvtxRangePushA("Iterator::Root") == 1);
  require(nvtxRangePop() == 1);
  require(nvtxRangePop() == 0);
  range("bad \xff byte");
  range(nullptr);
  range(std::string(100'000, 'x').c_str());
  nvtxMarkW(L"wide mark");
  nvtxRangeEnd(nvtxRangeStartW(L"started here"));

  auto* const domain = nvtxDomainCreateW(L"io");
  nvtxDomainNameCategoryA(domain, 3, "disk");
  nvtxEventAttributes_t read = attributes_of("read");
  read.category = 3;
  read.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  read.payload.iValue = -5;
  // Each domain has its own stack, so these two cross.
  nvtxRangePushA("outer");
  require(nvtxDomainRangePushEx(domain, &read) == 0);
  nvtxRangePop();
  nvtxDomainRangePop(nvtxDomainCreateA("io"));

  nvtxEventAttributes_t loss = attributes_of("loss");
  loss.category = 3;
  loss.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
  loss.payload.dValue = 0.25;
  nvtxMarkEx(&loss);
  loss.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  loss.message.registered = nvtxDomainRegisterStringW(domain, L"registered");
  nvtxDomainMarkEx(domain, &loss);
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &loss));
  nvtxDomainDestroy(domain);
}

void flood() {
  std::vector<std::jthread> threads;
  while (threads.size() < 4) threads.emplace_back(ranges, "tiny", 50'000);
}

void use_brief_threads() {
  for (int i = 0; i < 200; ++i) std::jthread(ranges, "brief", 1).join();
  std::jthread([] {
    nvtxRangePushA("abandoned");
    ::pthread_setname_np(::pthread_self(), "renamed");
  }).join();
  range("afterwards", 1ms);
}

void start_children() {
  ranges("parent", 2);
  for (const bool executes : {false, true}) {
    const pid_t child = ::fork();
    if (child == 0) {
      const nvtxEventAttributes_t forked = attributes_of("forked");
      nvtxDomainMarkEx(nvtxDomainCreateA("family"), &forked);
      ranges(executes ? "before exec" : "child", 3);
      if (executes) ::execl("/proc/self/exe", "nvtx_program", "executed", nullptr);
      ::_exit(0);
    }
    ::waitpid(child, nullptr, 0);
    const nvtxEventAttributes_t reaped = attributes_of("reaped");
    nvtxDomainMarkEx(nvtxDomainCreateA("family"), &reaped);
  }
  ranges("parent", 2);
}

void act_as_daemon() {
  range("first");
  for (int descriptor = 3; descriptor < 100; ++descriptor) ::close(descriptor);
  require(::chdir("/") == 0);
  for (int i = 0; i < 20'000; ++i) {
    errno = EDOM;
    range("later");
    require(errno == EDOM);
  }
  require(::dup(0) == 3);
}

// Prints how many ranges the loop made, and how many marks the handler did.
void get_interrupted() {
  static std::atomic<int> marks;
  range("loop");
  require(std::signal(SIGALRM, [](int) {
            nvtxMarkA("handler");
            ++marks;
          }) != SIG_ERR);
  itimerval timer{{0, 100}, {0, 100}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
  int loops = 1;
  for (; marks < 200 && loops < 300'000; ++loops) range("loop");
  timer = {};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
  std::cout << loops << " " << marks << "\n";
}

void run_out_of_room() {
  const rlimit limit{100'000, 100'000};
  ::setrlimit(RLIMIT_FSIZE, &limit);
  ranges("tiny", 10'000);
}

void serve_forever() {
  for (int number = 0;; ++number) {
    nvtxRangePushA(("request " + std::to_string(number)).c_str());
    range("model", 2ms);
    nvtxRangePop();
  }
}

const std::map<std::string, std::function<void()>> kScenes{
    {"serve", serve},
    {"forms", use_every_form},
    {"flood", flood},
    {"brief-threads", use_brief_threads},
    {"children", start_children},
    {"executed", [] { ranges("after exec", 5); }},
    {"daemon", act_as_daemon},
    {"interrupted", get_interrupted},
    {"no-room", run_out_of_room},
    {"forever", serve_forever},
    {"killed",
     [] {
       ranges("done", 1000);
       nvtxRangePushA("stuck");
       ::kill(::getpid(), SIGKILL);
     }},
};

}  // namespace

int main(int /*count*/, char** words) {
#ifdef __SANITIZE_THREAD__
  // NVTX's own first call races with those of other threads.
  nvtxInitialize(nullptr);
#endif
  kScenes.at(words[1])();
  return 0;
}
