#include "runtime/gateway/console/page.h"

#include <console_parts.h>
#include <fmt/format.h>

#include "runtime/base/base64.h"
#include "runtime/base/digest.h"

namespace policyc::gateway {
namespace {

std::string source_digest(std::string_view text) {
  const Digest digest = digest_of(text);
  return fmt::format("'sha256-{}'",
                     encode_base64(std::string(digest.bytes.begin(), digest.bytes.end())));
}

// Trusted Types make the browser refuse any text that a script would turn into markup.
ConsolePage make_console_page() {
  std::string html(console_markup);
  html.insert(html.find("</script>"), console_script);
  html.insert(html.find("</style>"), console_style);
  return {
      std::move(html),
      fmt::format(
          "default-src 'none'; script-src {}; style-src {}; connect-src 'self'; base-uri 'none'; "
          "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
          "trusted-types 'none'",
          source_digest(console_script), source_digest(console_style))};
}

}  // namespace

const ConsolePage& console_page() {
  static const ConsolePage page = make_console_page();
  return page;
}

}  // namespace policyc::gateway
