#include "runtime/home/host_settings.h"

#include <unistd.h>

#include "runtime/base/file.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

using Words = std::vector<std::string>;

struct SettingsFile {
  TemporaryFolder folder;

  Result<HostSettings> read(std::string_view text) {
    folder.write("host.json", text);
    return read_host_settings(Home(folder.path()));
  }
  Result<HostSettings> with_secret(const std::string& members) {
    return read(R"({"secrets": {"token": {)" + members + "}}}");
  }
  Result<HostSettings> with_network(const std::string& members) {
    return read(R"({"network": {)" + members + "}}");
  }
};

TEST_CASE("paths in host.json start at the home, and hosts lose their case") {
  SettingsFile home;
  const HostSettings settings = must(home.read(R"({
    "secrets": {"token": {"file": "a.token", "hosts": ["API.Example.test", "*.b.test", "[::1]"]}},
    "network": {"hosts": {"A.test": ["::1"]}, "ca_file": "ca.pem",
                "upstream_proxy": "http://user:p@ss@proxy.test:8080/"}})"));
  const SecretSettings& secret = settings.secrets.at("token");
  CHECK(secret.file == home.folder.path() + "/a.token");
  CHECK(secret.hosts == Words{"api.example.test", "*.b.test", "[::1]"});
  CHECK(!secret.self_approved);
  CHECK(settings.network.hosts.at("a.test") == Words{"::1"});
  CHECK(settings.network.ca_file == home.folder.path() + "/ca.pem");
  CHECK(settings.network.upstream_proxy == "http://user:p@ss@proxy.test:8080");
}

TEST_CASE("each mistake in a secret's settings is named") {
  SettingsFile home;
  for (const auto& [members, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"("hosts": ["a.test"])", "exactly one of"},
           {R"("env": "A", "file": "a", "hosts": ["a.test"])", "exactly one of"},
           {R"("issue": ["a"], "hosts": ["a.test"])", "needs a `revoke`"},
           {R"("env": "A", "revoke": ["a"], "hosts": ["a.test"])", "needs an `issue`"},
           {R"("issue": [], "revoke": ["a"], "hosts": ["a.test"])", "name a program"},
           {R"("env": "$A", "hosts": ["a.test"])", "name of a variable"},
           {R"("file": "", "hosts": ["a.test"])", "path of a file"},
           {R"("env": "A")", "hosts"},
           {R"("env": "A", "hosts": [])", "at least one host"},
           {R"("env": "A", "hosts": ["*"])", "is not a host"},
           {R"("env": "A", "hosts": ["https://a.test/v1"])", "is not a host"},
           {R"("env": "A", "hosts": ["ftp://a.test"])", "is not a host"},
           {R"("env": "A", "hosts": ["a.test:*"])", "is not a host"},
           {R"("env": "A", "hosts": ["a.test:0"])", "is not a host"},
           {R"("env": "A", "hosts": ["a.test:65536"])", "is not a host"},
           {R"("env": "A", "hosts": ["a.test"], "publishers": [])", "must name a key"},
           {R"("env": "A", "hosts": ["a.test"], "publishers": ["a.pub"])", "not a key id"},
           {R"("value": "a", "hosts": ["a.test"])", "value"}}) {
    const std::string error = error_of(home.with_secret(members));
    CHECK_MESSAGE((error.contains(cause) && error.contains("token")), members, ": ", error);
  }
}

TEST_CASE("each mistake in the network's settings is named") {
  SettingsFile home;
  for (const auto& [members, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"("hosts": {"*.a.test": ["::1"]})", "not a host's name"},
           {R"("hosts": {"a.test": []})", "at least one address"},
           {R"("hosts": {"a.test": ["b.test"]})", "not an IP address"},
           {R"("hosts": {"a.test": ["::1"], "A.test": ["::1"]})", "listed twice"},
           {R"("ca_file": "")", "path of a file"},
           {R"("upstream_proxy": "https://proxy.test:1")", "expected http://"},
           {R"("upstream_proxy": "http://proxy.test")", "expected http://"},
           {R"("upstream_proxy": "http://proxy.test:65536")", "expected http://"}}) {
    const std::string error = error_of(home.with_network(members));
    CHECK_MESSAGE(error.contains(cause), members, ": ", error);
  }
}

TEST_CASE("a value that was written into host.json is not quoted in the error") {
  SettingsFile home;
  for (const auto& result :
       {home.with_secret(R"("env": "tok-4f9c2e71", "hosts": ["a.test"])"),
        home.with_secret(R"("value": "tok-4f9c2e71", "hosts": ["a.test"])"),
        home.read(R"({"secrets": {"token": "tok-4f9c2e71"}})"),
        home.with_network(R"("upstream_proxy": "http://user:tok-4f9c2e71@proxy.test")"),
        home.read(R"({"network": {"upstream_proxy": "http://user:tok-4f9c2e71@proxy.test:1}})")}) {
    CHECK(!result);
    CHECK_MESSAGE(!error_of(result).contains("4f9c2e71"), error_of(result));
  }
}

}  // namespace
}  // namespace policyc
