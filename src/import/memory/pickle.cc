#include "import/memory/pickle.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "base/error.h"

namespace opscope {
namespace {

// From CPython's pickletools.
enum Opcode : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kPythonNone = 'N',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kMemoize = 0x94,
  kFrame = 0x95,
};

// Those that name a class or a function, or call one.
constexpr std::string_view kRunsCode = "PQRbcio\x81\x82\x83\x84\x92\x93";

constexpr size_t kPickleWindowBytes = 1 << 20;
constexpr size_t kLongestString = 16 << 20;
constexpr size_t kDeepestNesting = 100;
// Python adds to a container a thousand items at a time.
constexpr size_t kMostPending = 1 << 20;
constexpr size_t kMostValues = 1 << 29;
constexpr std::uint64_t kWorkForEachByte = 16;
constexpr std::uint64_t kFreeWork = 16 << 20;

Pickle::Value tagged(Pickle::Value::Tag tag, size_t index) {
  if (index >= kMostValues) throw Error("it holds more than {} values of one kind.", kMostValues);
  return {static_cast<std::uint32_t>(index << 2 | tag)};
}

}  // namespace

class Unpickler {
 public:
  Unpickler(Stream& file, Pickle& pickle) : file_(file), pickle_(pickle) {}

  void run() {
    for (auto opcode = take<std::uint8_t>(); opcode != kStop; opcode = take<std::uint8_t>()) {
      follow(opcode);
      if (stack_.size() > kMostPending)
        throw Error("it has a container of over {} items in one piece.", kMostPending);
    }
    pickle_.root_ = top();
    pickle_.allowance_ = kFreeWork + (kWorkForEachByte * read_bytes_);
  }

 private:
  using Value = Pickle::Value;
  using Container = Pickle::Container;

  void follow(std::uint8_t opcode) {
    switch (opcode) {
      case kBinGet:
        stack_.push_back(recall(take<std::uint8_t>()));
        break;
      case kLongBinGet:
        stack_.push_back(recall(take<std::uint32_t>()));
        break;
      case kMemoize:
        remember(memo_.size());
        break;
      case kBinPut:
        remember(take<std::uint8_t>());
        break;
      case kLongBinPut:
        remember(take<std::uint32_t>());
        break;
      case kBinInt1:
        push_integer(take<std::uint8_t>());
        break;
      case kBinInt2:
        push_integer(take<std::uint16_t>());
        break;
      case kBinInt:
        push_integer(take<std::int32_t>());
        break;
      case kLong1:
        push_long(take_bytes(take<std::uint8_t>()));
        break;
      case kNewTrue:
      case kNewFalse:
        push_integer(opcode == kNewTrue ? 1 : 0);
        break;
      case kBinFloat:
        take<double>();
        [[fallthrough]];
      case kPythonNone:
        stack_.push_back({});
        break;
      case kShortBinUnicode:
      case kShortBinBytes:
        stack_.push_back(pickle_.string(take_bytes(take<std::uint8_t>())));
        break;
      case kBinUnicode:
      case kBinBytes:
        stack_.push_back(pickle_.string(take_bytes(take<std::uint32_t>())));
        break;
      case kEmptyDict:
      case kEmptyList:
      case kEmptyTuple:
      case kEmptySet:
        stack_.push_back(new_container());
        break;
      case kMark:
        open_mark();
        break;
      case kAppend:
      case kSetItem:
        extend(last(opcode == kAppend ? 1 : 2));
        break;
      case kAppends:
      case kSetItems:
      case kAddItems:
        extend(close_mark());
        break;
      case kTuple:
        make_tuple(close_mark());
        break;
      case kTuple1:
      case kTuple2:
      case kTuple3:
        make_tuple(last(opcode - kTuple1 + 1));
        break;
      case kProto:
      case kFrame:
        take_bytes(opcode == kProto ? 1 : sizeof(std::uint64_t));
        return;
      default:
        refuse(opcode);
    }
  }

  [[noreturn]] void refuse(std::uint8_t opcode) const {
    if (kRunsCode.find(static_cast<char>(opcode)) == std::string_view::npos) fail_as_damaged();
    throw Error(
        "it needs a Python class or function, and opscope runs nothing from a file.\nA snapshot "
        "holds only plain data when this saves it: torch.cuda.memory._dump_snapshot(path)");
  }

  [[noreturn]] void fail_as_damaged() const {
    throw Error("it is damaged at byte {}. Copy or save it again.", read_bytes_ - rest_.size());
  }

  void refill(size_t size) {
    if (size > kLongestString) throw Error("it has a string of over {} bytes.", kLongestString);
    const size_t kept = rest_.size();
    std::ranges::copy(std::string(rest_), window_.begin());
    window_.resize(std::max(size, kPickleWindowBytes));
    const size_t added = file_.read(std::span(window_).subspan(kept));
    read_bytes_ += added;
    rest_ = std::string_view(window_).substr(0, kept + added);
    if (rest_.size() < size) {
      throw Error("it is cut short, as when its writer is killed or a copy is interrupted.");
    }
  }

  std::string_view take_bytes(size_t size) {
    if (rest_.size() < size) [[unlikely]]
      refill(size);
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <class Number>
  Number take() {
    Number number;
    std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
    return number;
  }

  Value top() const { return stack_[last(1)]; }

  // Where the last `count` values of the stack begin.
  size_t last(size_t count) const {
    if (stack_.size() < count) fail_as_damaged();
    return stack_.size() - count;
  }

  Value recall(size_t index) const {
    if (index >= memo_.size()) fail_as_damaged();
    return memo_[index];
  }

  // Python numbers them in order, from 0 or from 1.
  void remember(size_t index) {
    if (index == 1 && memo_.empty()) memo_.emplace_back();
    if (index != memo_.size() || index >= kMostValues) fail_as_damaged();
    memo_.push_back(top());
  }

  void push_integer(std::int64_t number) {
    if (number >= 0 && std::cmp_less(number, kMostValues)) {
      stack_.push_back(tagged(Value::kSmall, number));
      return;
    }
    stack_.push_back(tagged(Value::kWide, pickle_.wide_.size()));
    pickle_.wide_.push_back(number);
  }

  // One that does not fit is no address, size or time.
  void push_long(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) {
      stack_.push_back({});
      return;
    }
    std::int64_t number = !bytes.empty() && static_cast<std::int8_t>(bytes.back()) < 0 ? -1 : 0;
    std::memcpy(&number, bytes.data(), bytes.size());
    push_integer(number);
  }

  Value new_container() {
    pickle_.containers_.emplace_back();
    return tagged(Value::kContainer, pickle_.containers_.size() - 1);
  }

  Container& container_at(size_t place) {
    if (place >= stack_.size() || stack_[place].tag() != Value::kContainer) fail_as_damaged();
    return pickle_.containers_[stack_[place].index()];
  }

  // Most of a snapshot is lists of shared frames, and the same few lists again and again. Equal
  // bytes are equal items, so those are neither decoded nor kept a second time.
  bool share_known_list() {
    size_t size = 0;
    while (size < rest_.size() && (rest_[size] == kBinGet || rest_[size] == kLongBinGet)) {
      size += rest_[size] == kBinGet ? 2 : 5;
    }
    if (size == 0 || size > Pickle::kPageItems / 2 || size >= rest_.size() ||
        rest_[size] != kAppends)
      return false;
    const size_t first = stack_.size();
    if (container_at(first - 1).size > 0) return false;
    const StringId list = known_lists_.intern(rest_.substr(0, size));
    if (list < known_items_.size()) {
      container_at(first - 1) = known_items_[list];
      rest_.remove_prefix(size + 1);
      return true;
    }
    for (auto opcode = take<std::uint8_t>(); opcode != kAppends; opcode = take<std::uint8_t>()) {
      stack_.push_back(recall(opcode == kBinGet ? take<std::uint8_t>() : take<std::uint32_t>()));
    }
    extend(first);
    known_items_.push_back(container_at(first - 1));
    return true;
  }

  void open_mark() {
    const bool follows_container = !stack_.empty() && stack_.back().tag() == Value::kContainer;
    if (follows_container && share_known_list()) return;
    if (marks_.size() == kDeepestNesting)
      throw Error("it nests more than {} levels deep.", kDeepestNesting);
    marks_.push_back(stack_.size());
  }

  size_t close_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) fail_as_damaged();
    const size_t first = marks_.back();
    marks_.pop_back();
    return first;
  }

  // Moves the stack's values from `first` on into the container below them.
  void extend(size_t first) {
    Container& container = container_at(first - 1);
    const auto added = std::span(stack_).subspan(first);
    std::vector<Value>* target = nullptr;
    if (container.size == 0 && added.size() <= Pickle::kPageItems / 4) {
      std::vector<std::vector<Value>>& pages = pickle_.pages_;
      if (pages.empty() || pages.back().size() + added.size() >= Pickle::kPageItems)
        pages.emplace_back().reserve(Pickle::kPageItems);
      target = &pages.back();
      container = {
          tagged(Value::kSmall, ((pages.size() - 1) * Pickle::kPageItems) + target->size()).index(),
          static_cast<std::uint32_t>(added.size())};
    } else {
      if (container.size != Container::kGrown) {
        const std::span<const Value> items = pickle_.items_of(container);
        pickle_.grown_.emplace_back(items.begin(), items.end());
        container = {static_cast<std::uint32_t>(pickle_.grown_.size() - 1), Container::kGrown};
      }
      target = &pickle_.grown_[container.first];
    }
    target->insert(target->end(), added.begin(), added.end());
    stack_.resize(first);
  }

  void make_tuple(size_t first) {
    stack_.insert(stack_.begin() + static_cast<std::ptrdiff_t>(first), new_container());
    extend(first + 1);
  }

  Stream& file_;
  Pickle& pickle_;
  std::string window_;
  std::string_view rest_;
  std::uint64_t read_bytes_ = 0;
  std::vector<Value> stack_;
  std::vector<size_t> marks_;
  std::deque<Value> memo_;
  StringPool known_lists_;
  std::vector<Container> known_items_{Container()};
};

Pickle::Pickle(Stream& file) { Unpickler(file, *this).run(); }

Pickle::Value Pickle::string(std::string_view text) {
  return tagged(Value::kString, strings_.intern(text));
}

std::optional<std::int64_t> Pickle::integer(Value value) const {
  if (value.tag() == Value::kSmall) return value.index();
  return value.tag() == Value::kWide ? std::optional(wide_[value.index()]) : std::nullopt;
}

std::string_view Pickle::text(Value value) const {
  return value.tag() == Value::kString ? strings_[value.index()] : "";
}

std::span<const Pickle::Value> Pickle::items_of(Container container) const {
  const auto [first, size] = container;
  if (size == Container::kGrown) return grown_[first];
  return size == 0 ? std::span<const Value>()
                   : std::span(pages_[first / kPageItems]).subspan(first % kPageItems, size);
}

std::span<const Pickle::Value> Pickle::items(Value container) {
  if (container.tag() != Value::kContainer) return {};
  const std::span<const Value> found = items_of(containers_[container.index()]);
  charge(found.size());
  return found;
}

Pickle::Value Pickle::get(Value dict, Value key) {
  const std::span<const Value> all = items(dict);
  for (size_t i = 0; i + 1 < all.size(); i += 2) {
    if (all[i] == key) return all[i + 1];
  }
  return {};
}

std::uint64_t Pickle::identity(Value list) const {
  if (list.tag() != Value::kContainer) return 0;
  const auto [first, size] = containers_[list.index()];
  return size == 0 ? 0 : std::uint64_t{first} << 32 | size;
}

void Pickle::charge(size_t work) {
  if (work > allowance_)
    throw Error("its shared references expand to over {} times its size.", kWorkForEachByte);
  allowance_ -= work;
}

bool is_pickle(std::string_view head) {
  constexpr char kNewestProtocol = 5;
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= kNewestProtocol;
}

}  // namespace opscope
