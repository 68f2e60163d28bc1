// Blocks and lines for the tests of requests.
#pragma once

#include "tests/unit/compiler/review/comparing.h"

namespace policyc::compiler {

inline std::string network(const std::string& lines, const std::string& name = "n",
                           const std::string& host = "a.test") {
  return fmt::format("network {} {{ purpose = \"p\"; host = \"{}\"\n{}\n}}\n", name, host, lines);
}

inline std::string post(const std::string& path, const std::string& schema) {
  return fmt::format("allow POST \"{}\" {{ schema = \"{}.json\" }}\n", path, schema);
}

inline std::string secret(const std::string& name, const std::string& lifetime = "1min",
                          const std::string& form = R"(header = "A: {}")") {
  return fmt::format("secret {} {{ purpose = \"p\"; lifetime = {}; {} }}\n", name, lifetime, form);
}

inline std::string fetch(const std::string& more = "size = 1MiB", const std::string& name = "f",
                         const std::string& path = "/f") {
  return fmt::format("fetch {} {{ url = \"https://a.test{}\" because \"r\"; {} }}\n", name, path,
                     more);
}

inline std::string never(const std::string& methods, const std::string& url) {
  return fmt::format("assert never request {} \"{}\"\n", methods, url);
}

}  // namespace policyc::compiler
