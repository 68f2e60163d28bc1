#include "runtime/layers/store.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <array>

#include "runtime/base/path.h"
#include "runtime/base/walk.h"
#include "runtime/images/changes/draft.h"

namespace policyc {
namespace {

// The owner's write bit lets a job change its own copy in an overlay. The time is kept, since
// `make` and Python act on it, but the store records whole seconds.
Result<> copy_into_layer(const WalkEntry& entry, int into) {
  const char* name = entry.name.c_str();
  const Fd from = TRY(open_beneath(entry.folder, entry.name, O_RDONLY | O_NONBLOCK));
  const Fd to = TRY(open_at(into, entry.name, O_WRONLY | O_CREAT | O_EXCL, 0600));
  for (off_t left = entry.status.st_size; left > 0;) {
    const ssize_t copied = sendfile(to.get(), from.get(), nullptr, static_cast<std::size_t>(left));
    if (copied <= 0) return fail_errno("cannot copy {}", name);
    left -= copied;
  }
  const std::array times{timespec{.tv_nsec = UTIME_OMIT},
                         timespec{.tv_sec = std::max<time_t>(entry.status.st_mtim.tv_sec, 0)}};
  if (fchmod(to.get(), (entry.status.st_mode & S_IXUSR) != 0 ? 0755 : 0644) != 0 ||
      futimens(to.get(), times.data()) != 0)
    return fail_errno("cannot copy {}", name);
  return {};
}

Result<Fd> make_open_folder(int parent, const std::string& name) {
  if (mkdirat(parent, name.c_str(), 0700) != 0 || fchmodat(parent, name.c_str(), 0755, 0) != 0)
    return fail_errno("cannot make the folder {}", name);
  return open_at(parent, name, O_PATH | O_DIRECTORY);
}

Result<> copy_layer(int source, const std::string& place) {
  std::vector<Fd> folders;  // those above the entry
  folders.push_back(TRY(make_open_folder(AT_FDCWD, place)));
  return walk_tree(source, {}, [&](const WalkEntry& entry) -> Result<WalkStep> {
    folders.resize(entry.depth);
    const int into = folders.back().get();
    if (S_ISDIR(entry.status.st_mode)) {
      folders.push_back(TRY(make_open_folder(into, entry.name)));
    } else if (!S_ISLNK(entry.status.st_mode)) {
      TRY(copy_into_layer(entry, into));
    } else if (symlinkat(TRY(read_link(entry.folder, entry.name)).c_str(), into,
                         entry.name.c_str()) != 0) {
      return fail_errno("cannot copy {}", entry.name);
    }
    return WalkStep::go_on;
  });
}

// Of the tenant's layers but `other_than`.
Result<Size> size_claimed(const Home& home, const std::string& tenant,
                          const std::vector<MadeLayer>& other_than) {
  Size total;
  for (const Digest& digest : TRY(stored_layers(home))) {
    if (std::ranges::count(other_than, digest, &MadeLayer::digest) > 0) continue;
    const std::vector<StoredClaim> claims = claims_on(home, digest);
    const auto own = std::ranges::find(claims, tenant, [](auto& it) { return it.claim.tenant; });
    if (own != claims.end()) total.bytes += own->claim.size.bytes;
  }
  return total;
}

bool is_older_than(const std::string& path, Timestamp cutoff) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 &&
         Timestamp(seconds(status.st_mtim.tv_sec) + Duration(status.st_mtim.tv_nsec / 1'000'000)) <
             cutoff;
}

// A sound copy stays, as jobs may be running on it. A damaged one is replaced, and keeps its
// claims.
Result<> publish_layer(const Home& home, const Digest& digest, const Draft& draft) {
  const std::string place = home.layer(digest);
  if (open_layer(home, digest, StampCheck::all)) {
    utimensat(AT_FDCWD, place.c_str(), nullptr, 0);  // so that it is not pruned before its claim
    return {};
  }
  if (!path_exists(place)) return draft.publish(place);
  if (!TRY(draft.retire(place))) return fail("a damaged copy of it is in use");
  std::ignore = std::rename((draft.path() + "/retired-" + digest.hex() + "/claims").c_str(),
                            (draft.path() + "/tree/claims").c_str());
  return draft.publish(place);
}

// Those of jobs that were stopped after their layers were stored. They count against no quota.
Result<> retire_unclaimed(const Home& home, const Draft& draft) {
  for (const Digest& digest : TRY(stored_layers(home))) {
    if (!path_exists(home.layer(digest) + "/claims")) TRY(draft.retire(home.layer(digest)));
  }
  return {};
}

}  // namespace

Result<OpenImage> open_layer(const Home& home, const Digest& digest, StampCheck check) {
  auto layer = open_stored_tree(home.layer(digest), digest, check);
  if (layer && digest_of_tree(layer->contents, layer->times.value_or(Digest{})) == digest)
    return layer;
  if (!layer && layer.error().system_code == ENOENT)
    return fail("the layer {} is not in the store; see `policyrun layer list`", to_string(digest));
  return fail("the stored layer {} has changed: {}; make it again", to_string(digest),
              layer ? "its list of contents is another" : layer.error().message);
}

Result<> check_layer_unchanged(const OpenImage& layer) {
  if (stamps_hold(layer.lock.get(), layer.root.get(), layer.contents, StampCheck::all)) return {};
  unlinkat(layer.lock.get(), "stamps", 0);
  return fail("the stored layer sha256:{} has changed", base_name(parent_path(layer.path)));
}

Result<NewLayers> store_layers(const Home& home, const std::vector<LeftLayer>& layers,
                               const std::string& tenant, Size quota) {
  Size size;
  for (const LeftLayer& layer : layers) size.bytes += size_for_quota(layer.measured).bytes;
  const auto check_room = [&](Size taken) -> Result<> {
    if (taken.bytes + size.bytes <= quota.bytes) return {};
    return fail(
        "its layers take {} bytes, its tenant's others take {}, and the host's `layer_bytes` is "
        "{}; "
        "`policyrun prune` and `policyrun layer remove` make room",
        size.bytes, taken.bytes, quota.bytes);
  };
  TRY(check_room({}));
  // Layers hold what inputs did, and their files can be read by all.
  TRY(make_folders(home.layers(), 0700));
  const Draft cleared = TRY(Draft::create(home.layers()));
  std::vector<Draft> drafts;
  NewLayers made;
  for (const auto& [measured, folder] : layers) {
    const Draft& draft = drafts.emplace_back(TRY(Draft::create(home.layers())));
    TRY(within("the layer " + measured.output, copy_layer(folder.get(), draft.path() + "/root")));
    made.layers.emplace_back(measured).digest = TRY(draft.complete(std::nullopt)).digest;
  }

  const Fd lock = TRY(lock_store(home.layers()));
  TRY(retire_unclaimed(home, cleared));
  TRY(check_room(TRY(size_claimed(home, tenant, made.layers))));
  for (std::size_t index = 0; index < drafts.size(); ++index) {
    const Digest& digest = made.layers[index].digest;
    TRY(publish_layer(home, digest, drafts[index]));
    made.locks.push_back(
        std::make_shared<Fd>(TRY(open_layer(home, digest, StampCheck::sample)).lock));
  }
  return made;
}

Result<std::vector<Digest>> stored_layers(const Home& home) { return stored_trees(home.layers()); }

Result<> remove_layer(const Home& home, const Digest& digest) {
  if (!path_exists(home.layer(digest)))
    return fail("the layer {} is not in the store; see `policyrun layer list`", to_string(digest));
  const Draft draft = TRY(Draft::create(home.layers()));
  const Fd lock = TRY(lock_store(home.layers()));
  if (TRY(draft.retire(home.layer(digest)))) return {};
  return fail("the layer {} is in use; see `policyrun jobs`", to_string(digest));
}

Result<std::size_t> prune_layers(const Home& home, Timestamp cutoff) {
  if (!path_exists(home.layers())) return 0;
  const Draft draft = TRY(Draft::create(home.layers()));
  const Fd lock = TRY(lock_store(home.layers()));
  std::size_t removed = 0;
  for (const Digest& digest : TRY(stored_layers(home))) {
    const std::vector<StoredClaim> claims = claims_on(home, digest);
    const auto is_idle = [&](const StoredClaim& claim) { return claim.used < cutoff; };
    if (std::ranges::all_of(claims, is_idle) && is_older_than(home.layer(digest), cutoff)) {
      if (TRY(draft.retire(home.layer(digest)))) ++removed;
      continue;
    }
    for (const StoredClaim& claim : claims) {
      if (is_idle(claim)) TRY(remove_tree(claim.path));
    }
  }
  for (const auto& name : list_folder(home.layer_receipts()).value_or(std::vector<std::string>{})) {
    const std::string path = join_path(home.layer_receipts(), name);
    const auto layer = parse_digest("sha256:" + name.substr(name.find('-') + 1));
    const std::vector<StoredClaim> claims =
        layer ? claims_on(home, *layer) : std::vector<StoredClaim>();
    const auto is_its_own = [&](const StoredClaim& it) {
      return name.starts_with(it.claim.job_id);
    };
    if (is_older_than(path, cutoff) && std::ranges::none_of(claims, is_its_own))
      TRY(remove_tree(path));
  }
  return removed;
}

}  // namespace policyc
