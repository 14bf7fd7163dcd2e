#include "control/admission.h"

#include <string>
#include <string_view>

#include "model/units.h"

namespace bulkhead {
namespace {

std::string FormatCpus(uint64_t millicpus) {
  return fmt::format("{}", static_cast<double>(millicpus) / 1000);
}

Result<> CheckAmount(std::string_view name, uint64_t asked, uint64_t available,
                     std::string (*format)(uint64_t)) {
  if (asked <= available) return {};
  return Fail(Code::kTooLarge,
              "the job asks for {0} = {1} but the capacity is {2}: lower --{0}, or raise {0} under "
              "[capacity] in the configuration",
              name, format(asked), format(available));
}

}  // namespace

Result<> Admission::CheckFits(const Resources& demand) const {
  RETURN_IF_ERROR(CheckAmount("cpus", demand.millicpus, capacity_.millicpus, FormatCpus));
  RETURN_IF_ERROR(CheckAmount("memory", demand.memory, capacity_.memory, FormatSize));
  return CheckAmount("disk", demand.disk, capacity_.disk.value_or(UINT64_MAX), FormatSize);
}

Result<> Admission::Enqueue(const JobId& job, const Resources& demand) {
  CHECK(!places_.contains(job) && !reservations_.contains(job));
  RETURN_IF_ERROR(CheckFits(demand));
  places_.emplace(job, queue_.insert(queue_.end(), {job, demand}));
  return {};
}

void Admission::Remove(const JobId& job) {
  if (const auto place = places_.extract(job)) queue_.erase(place.mapped());
}

std::optional<JobId> Admission::AdmitNext() {
  if (queue_.empty() || !HasRoomFor(queue_.front().demand)) return std::nullopt;
  const Waiting next = queue_.front();
  Remove(next.job);
  Reserve(next.job, next.demand);
  return next.job;
}

void Admission::Reserve(const JobId& job, const Resources& demand) {
  CHECK(!places_.contains(job) && !reservations_.contains(job));
  reservations_.emplace(job, demand);
  reserved_.millicpus += demand.millicpus;
  reserved_.memory += demand.memory;
  reserved_.disk += demand.disk;
}

void Admission::Release(const JobId& job) {
  const auto reservation = reservations_.extract(job);
  if (!reservation) return;
  reserved_.millicpus -= reservation.mapped().millicpus;
  reserved_.memory -= reservation.mapped().memory;
  reserved_.disk -= reservation.mapped().disk;
}

bool Admission::HasRoomFor(const Resources& demand) const {
  return reserved_.millicpus + demand.millicpus <= capacity_.millicpus &&
         reserved_.memory + demand.memory <= capacity_.memory &&
         reserved_.disk + demand.disk <= capacity_.disk.value_or(UINT64_MAX);
}

}  // namespace bulkhead
