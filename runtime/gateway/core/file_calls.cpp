#include "runtime/gateway/core/file_calls.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>

#include "runtime/format/session_fields.h"
#include "runtime/gateway/cluster/blobs.h"
#include "runtime/gateway/core/health.h"
#include "runtime/gateway/core/job_end.h"
#include "runtime/gateway/store/event_log.h"

namespace policyc::gateway {
namespace {

Size largest_file_for(const Offers& offers, const Caller& caller) {
  Size largest;
  for (const auto& [name, offer] : offers.by_name) {
    if (std::ranges::count(caller.policies, name) == 0) continue;
    largest = std::max(largest, offer.bundle.limits.code);
    for (const InputContract& input : offer.bundle.inputs) largest = std::max(largest, input.size);
  }
  return largest;
}

DownloadOrRefusal download_among(const std::vector<OutputRecord>& outputs,
                                 const std::string& folder, std::string_view path) {
  // Only what passed inspection and was exported has a digest.
  const auto output = std::ranges::find_if(
      outputs, [&](const OutputRecord& it) { return it.digest && it.file.path == path; });
  if (output == outputs.end())
    return refuse(Outcome::not_found, "no file with this name was exported");
  return checked_download(open_exported(folder, output->file).value_or(Fd()),
                          {*output->digest, output->file.size});
}

DownloadOrRefusal download_whole(const std::string& path) {
  auto file = open_file(path, O_RDONLY | O_NOFOLLOW);
  if (!file) return refuse(Outcome::not_found, "the job has no such file");
  const Size size{static_cast<std::uint64_t>(std::max<off_t>(lseek(file->get(), 0, SEEK_END), 0))};
  return Download{std::move(*file), size};
}

}  // namespace

DownloadOrRefusal checked_download(Fd file, const Measured& content) {
  const auto measured = measure_file(file.get(), {content.size.bytes + 1});
  if (!measured || measured->digest != content.digest)
    return refuse(Outcome::failed, "the file has been lost or changed on the host");
  return Download{std::move(file), content.size, content.digest};
}

Reply FileCalls::upload(const Caller& caller, std::optional<Size> announced,
                        const BodySource& source) {
  const OffersPointer offers = offers_.now();
  const auto receive = [&]() -> Result<Measured> {
    TRY(check_room_for_jobs(offers->config));
    const UploadTerms terms{largest_file_for(*offers, caller), offers->config.upload_bytes};
    Cluster* cluster = scheduler_.cluster();
    if (cluster == nullptr)
      return scheduler_.uploads().add(caller.tenant, terms, announced, source);
    auto added = cluster::add_upload(cluster->database, caller.tenant, terms, announced, source);
    return added ? added : Failure(cluster->for_callers(added.error()));
  };
  const Result<Measured> received = receive();
  if (!received)
    return refusal(outcome_of(received.error()),
                   without_host_paths(offers->config, "", received.error().text()));
  log_event(
      "upload",
      {{"caller", caller.name}, {"tenant", caller.tenant}, {"size_bytes", received->size.bytes}});
  return {Outcome::ok, Json::Object{{"digest", to_string(received->digest)},
                                    {"size_bytes", received->size.bytes}}};
}

Reply FileCalls::remove_upload(const Caller& caller, std::string_view digest) {
  const auto parsed = parse_digest(digest);
  Cluster* cluster = scheduler_.cluster();
  const Result<bool> was_there =
      !parsed              ? false
      : cluster == nullptr ? scheduler_.uploads().remove(caller.tenant, *parsed)
                           : cluster::remove_upload(cluster->database, caller.tenant, *parsed);
  if (!was_there) return cluster->refusal_for(was_there.error());
  if (!*was_there) return refusal(Outcome::not_found, "you have no upload with this digest");
  return {Outcome::ok, Json::Object{{"digest", digest}}};
}

std::expected<std::optional<Receipt>, Reply> FileCalls::valid_receipt(const JobRecord& record) {
  auto receipt = reporter_.receipt_of(record);
  if (!receipt)
    return refuse(Outcome::failed, "the job's result is lost; get the job for the cause");
  if (*receipt && reporter_.is_invalidated(**receipt, record))
    return refuse(Outcome::conflict,
                  "the operator has invalidated the job, so its files are withdrawn");
  return std::move(*receipt);
}

DownloadOrRefusal FileCalls::output(const Caller& caller, std::string_view id,
                                    std::string_view path) {
  const RecordOrRefusal record = scheduler_.get(caller, id, {});
  if (!record) return std::unexpected(record.error());
  const auto receipt = valid_receipt(*record);
  if (!receipt) return std::unexpected(receipt.error());
  if (!*receipt)
    return refuse(Outcome::not_found,
                  fmt::format("the job has no outputs: it is {}", name_in(record->state)));
  return download_among((*receipt)->outputs, offers_.state.folder_of(*record).out(), path);
}

DownloadOrRefusal FileCalls::exported(const Caller& caller, std::string_view id,
                                      std::uint64_t number, std::string_view path) {
  const RecordOrRefusal record = scheduler_.get(caller, id, {});
  if (!record) return std::unexpected(record.error());
  if (const auto receipt = valid_receipt(*record); !receipt)
    return std::unexpected(receipt.error());
  const std::string folder = offers_.state.folder_of(*record).export_folder(number);
  const auto envelope = read_envelope(folder + ".json", export_payload_type);
  const auto listed =
      envelope && envelope->is_signed_by(record->copied_from.value_or(offers_.now()->host_key))
          ? decode_text<ExportRecord>(envelope->payload)
          : fail("it has no record");
  if (!listed || listed->job_id != id)
    return refuse(Outcome::not_found, "the session has no such export");
  return download_among(listed->outputs, folder, path);
}

DownloadOrRefusal FileCalls::log(const Caller& caller, std::string_view id, bool is_errors) {
  const RecordOrRefusal record = scheduler_.get(caller, id, {});
  if (!record) return std::unexpected(record.error());
  const JobFolder folder = offers_.state.folder_of(*record);
  return download_whole(is_errors ? folder.standard_error() : folder.standard_output());
}

DownloadOrRefusal FileCalls::receipt(const Caller& caller, std::string_view id) {
  const RecordOrRefusal record = scheduler_.get(caller, id, {});
  if (!record) return std::unexpected(record.error());
  // Finding the receipt also mends the copy from the evidence log.
  const auto found = reporter_.receipt_of(*record);
  if (found && !*found)
    return refuse(Outcome::not_found,
                  fmt::format("the job has no receipt: it is {}", name_in(record->state)));
  const auto copy = read_receipt_copy(*offers_.now(), *record);
  if (!found || !copy || copy->attempt != (*found)->attempt)
    return refuse(Outcome::failed, "the gateway has no sound copy of the receipt");
  return download_whole(offers_.state.folder_of(*record).receipt());
}

}  // namespace policyc::gateway
