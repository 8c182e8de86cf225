#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  virtual void write(std::string_view bytes) = 0;

  // A file appears under its name only now. Without this call it never does.
  virtual void commit() = 0;
};

// "-" is standard output. A name that ends in ".gz" is compressed.
std::unique_ptr<Output> create_output(const std::string& path);

std::unique_ptr<Output> create_error_output();

// For a name that the user gave, which never costs them a file. It replaces one only if
// that is empty or has `mark` near its start, as an earlier output of its kind has; is writable;
// and is neither one of `inputs` nor inside one. Throws for any other. `flag` is for the message.
std::unique_ptr<Output> create_named_output(const std::string& path, std::string_view flag,
                                            std::string_view mark,
                                            const std::vector<std::string>& inputs = {});

// From now on, a write past `ulimit -f` fails as one to a full disk does, and kills nothing.
void fail_writes_past_size_limit();

// All at once, through create_output.
void write_output(const std::string& path, std::string_view bytes);

std::string gzip(std::string_view bytes);

class StringOutput final : public Output {
 public:
  void write(std::string_view bytes) override { text_ += bytes; }
  void commit() override {}
  const std::string& text() const { return text_; }
  void clear() { text_.clear(); }

 private:
  std::string text_;
};

}  // namespace opscope
