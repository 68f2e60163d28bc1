#include <limits>
#include <nlohmann/json.hpp>

#include "runtime/base/json.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

// Receives nlohmann_json's parse events. That parser does not recurse; the depth limit protects
// the code that later walks the value.
class Builder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit Builder(int depth_limit) : depth_limit_(static_cast<std::size_t>(depth_limit)) {}

  Result<Json> finish() {
    if (!problem_.empty()) return fail("{}", problem_);
    return std::move(root_);
  }

  bool null() override { return add(Json()); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override {
    if (value <= std::numeric_limits<std::int64_t>::max()) return add(value);
    return add(static_cast<double>(value));
  }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return refuse("binary data is not JSON"); }
  bool start_object(std::size_t /*size*/) override { return enter(Json::Object{}); }
  bool start_array(std::size_t /*size*/) override { return enter(Json::Array{}); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    const auto [member, is_new] = open_.back()->if_object()->try_emplace(std::move(name));
    member_ = &member->second;
    return is_new ||
           refuse(fmt::format("the key \"{}\" appears twice", shortened(member->first, 60)));
  }

  bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // Drops the library's error number, and its quotation, which may be of any length.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    if (message.starts_with("parse error ")) message.remove_prefix(12);
    return refuse("not valid JSON: " +
                  shortened(message.substr(0, message.find("; last read")), 160));
  }

 private:
  Json& next_place() {
    if (open_.empty()) return root_;
    if (Json::Array* items = open_.back()->if_array()) return items->emplace_back();
    return *member_;
  }

  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool enter(Json container) {
    if (open_.size() >= depth_limit_) {
      return refuse(fmt::format("JSON is nested more than {} deep", depth_limit_));
    }
    open_.push_back(&(next_place() = std::move(container)));
    return true;
  }

  bool leave() {
    open_.pop_back();
    return true;
  }

  bool refuse(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  std::size_t depth_limit_;
  Json root_;
  std::vector<Json*> open_;
  Json* member_ = nullptr;
  std::string problem_;
};

}  // namespace

Result<Json> parse_json(std::string_view text, int depth_limit) {
  // The library would take a NUL for the end, and ignore what follows.
  if (const std::size_t offset = text.find('\0'); offset != std::string_view::npos) {
    return fail("not valid JSON: byte {} is NUL; is the text UTF-16?", offset + 1);
  }
  Builder builder(depth_limit);
  nlohmann::json::sax_parse(text.begin(), text.end(), &builder);
  return builder.finish();
}

}  // namespace policyc
