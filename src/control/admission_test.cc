#include "control/admission.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "model/units.h"

namespace bulkhead {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string AdmitAll(Admission& admission) {
  std::string started;
  while (const std::optional<JobId> job = admission.AdmitNext()) started += job->text;
  return started;
}

TEST(AdmissionTest, ASmallJobDoesNotOvertakeALargeOne) {
  Admission admission({.millicpus = 2000, .memory = 4 * kGiB});
  Must(admission.Enqueue({"c"}, {1000, kGiB}));
  Must(admission.Enqueue({"b"}, {2000, kGiB}));
  Must(admission.Enqueue({"a"}, {500, kGiB}));
  EXPECT_EQ(AdmitAll(admission), "c");
  admission.Release({"c"});
  EXPECT_EQ(AdmitAll(admission), "b");
  admission.Release({"b"});
  admission.Release({"b"});
  EXPECT_EQ(AdmitAll(admission), "a");
  EXPECT_EQ(admission.reserved(), (Resources{500, kGiB}));
}

TEST(AdmissionTest, RemovingTheFirstJobLetsTheNextStart) {
  Admission admission({.millicpus = 9000, .memory = 3});
  Must(admission.Enqueue({"a"}, {1, 2}));
  Must(admission.Enqueue({"b"}, {1, 2}));
  Must(admission.Enqueue({"c"}, {1, 1}));
  EXPECT_EQ(AdmitAll(admission), "a");
  admission.Remove({"b"});
  admission.Remove({"b"});
  EXPECT_EQ(AdmitAll(admission), "c");
}

TEST(AdmissionTest, DiskHoldsJobsBackOnlyIfSet) {
  for (const std::optional<uint64_t> disk : {std::optional(kGiB), std::optional<uint64_t>()}) {
    Admission admission({10, 10, disk});
    Must(admission.Enqueue({"a"}, {1, 1, kGiB}));
    Must(admission.Enqueue({"b"}, {1, 1, kGiB}));
    EXPECT_EQ(AdmitAll(admission), disk ? "a" : "ab");
  }
}

TEST(AdmissionTest, ARecoveredJobMayExceedTheCapacity) {
  Admission admission({.millicpus = 1000, .memory = kGiB});
  admission.Reserve({"old"}, {4000, 8 * kGiB});
  Must(admission.Enqueue({"a"}, {1, 1}));
  EXPECT_EQ(AdmitAll(admission), "");
  admission.Release({"old"});
  EXPECT_EQ(AdmitAll(admission), "a");
}

TEST(AdmissionTest, RefusesAJobThatCanNeverFit) {
  Admission admission({2000, kGiB, kGiB});
  EXPECT_THAT(ErrorOf(admission.CheckFits({2500, 1, 1})),
              AllOf(HasSubstr("cpus = 2.5"), HasSubstr("[capacity]")));
  EXPECT_THAT(ErrorOf(admission.CheckFits({1, 1, 2 * kGiB})), HasSubstr("disk = 2 GiB"));
  EXPECT_THAT(ErrorOf(admission.Enqueue({"a"}, {1, 2 * kGiB, 1})), HasSubstr("memory = 2 GiB"));
  Must(admission.Enqueue({"b"}, {2000, kGiB, kGiB}));
  EXPECT_EQ(AdmitAll(admission), "b");
}

}  // namespace
}  // namespace bulkhead
