#include "check/host_facts.h"

#include <algorithm>

#include "base/testing.h"

namespace bulkhead::check {
namespace {

using enum Fact::Level;

class HostFactsTest : public ::testing::Test {
 protected:
  Fact Find(std::string_view name) const {
    for (const auto& facts : {ReadSharing(root_.path()), ReadSecurityModules(root_.path())}) {
      const auto found = std::ranges::find(facts, name, &Fact::name);
      if (found != facts.end()) return *found;
    }
    ADD_FAILURE() << "there is no fact " << name;
    return {};
  }

  // The fact once `file` holds `line`.
  Fact With(std::string_view name, const std::string& file, const std::string& line) const {
    root_.Write(file, line + "\n");
    return Find(name);
  }

  TempDir root_;
};

TEST_F(HostFactsTest, HiddenTreesAreUnknownRatherThanSafe) {
  for (const char* name : {"cpu_vulnerabilities", "smt", "ksm", "swap", "apparmor",
                           "apparmor_restrict_unprivileged_userns", "selinux"}) {
    EXPECT_EQ(Find(name).level, kUnknown) << name;
    EXPECT_NE(Find(name).advice, "") << name;
  }
}

TEST_F(HostFactsTest, FeaturesThatTheKernelLacksAreOff) {
  for (const char* folder : {"sys/kernel/mm", "sys/module", "sys/fs", "proc/sys/kernel"}) {
    Must(root_.dir().MakeDirs(folder));
  }
  EXPECT_EQ(Find("ksm").state, "off");
  EXPECT_EQ(Find("swap").state, "none");
  EXPECT_EQ(Find("apparmor").state, "disabled");
  EXPECT_EQ(Find("apparmor_restrict_unprivileged_userns").state, "off");
  EXPECT_EQ(Find("selinux").state, "disabled");
}

TEST_F(HostFactsTest, TheWorstVulnerabilityDecides) {
  const std::string folder = "sys/devices/system/cpu/vulnerabilities/";
  root_.Write(folder + "meltdown", "Not affected\n");
  const std::pair<std::string, Fact::Level> cases[] = {
      {"Mitigation: Retpolines; BHI: Not affected", kOk},
      {"KVM: Mitigation: VMX disabled", kOk},
      {"Mitigation: Speculative Store Bypass disabled via prctl", kNote},
      {"Mitigation: Clear CPU buffers; SMT Host state unknown", kUnknown},
      {"Words of a later kernel", kUnknown},
      {"Mitigation: Clear CPU buffers; SMT vulnerable", kWarning},
      {"Vulnerable: No microcode", kWarning}};
  for (const auto& [state, level] : cases) {
    const Fact fact = With("cpu_vulnerabilities", folder + "mds", state);
    EXPECT_EQ(fact.level, level) << state;
    EXPECT_EQ(fact.details.at(0).second, state);
  }
}

TEST_F(HostFactsTest, WarnsOfSmt) {
  EXPECT_EQ(With("smt", "sys/devices/system/cpu/smt/active", "0").level, kOk);
  EXPECT_EQ(With("smt", "sys/devices/system/cpu/smt/active", "1").level, kWarning);
}

TEST_F(HostFactsTest, WarnsOfKsmUntilItsPagesAreUnmerged) {
  EXPECT_EQ(With("ksm", "sys/kernel/mm/ksm/run", "1").level, kWarning);
  EXPECT_EQ(With("ksm", "sys/kernel/mm/ksm/run", "0").level, kOk);
  EXPECT_EQ(With("ksm", "sys/kernel/mm/ksm/pages_shared", "12").level, kWarning);
}

TEST_F(HostFactsTest, NamesSwapAreas) {
  const std::string heading = "Filename\tType\tSize\tUsed\tPriority";
  EXPECT_EQ(With("swap", "proc/swaps", heading).level, kOk);
  const Fact fact =
      With("swap", "proc/swaps", heading + "\n/swap.img  file\t8\t0\t-2\n/dev/sda2  partition");
  EXPECT_EQ(fact.level, kWarning);
  EXPECT_EQ(fact.state, "on: /swap.img, /dev/sda2");
}

TEST_F(HostFactsTest, ReadsSecurityModules) {
  EXPECT_EQ(With("apparmor", "sys/module/apparmor/parameters/enabled", "Y").state, "enabled");
  EXPECT_EQ(With("apparmor", "sys/module/apparmor/parameters/enabled", "N").state, "disabled");
  EXPECT_EQ(With("selinux", "sys/fs/selinux/enforce", "1").state, "enforcing");
  EXPECT_EQ(With("selinux", "sys/fs/selinux/enforce", "0").state, "permissive");
  const std::string name = "apparmor_restrict_unprivileged_userns";
  EXPECT_EQ(With(name, "proc/sys/kernel/" + name, "1").state, "on");
  EXPECT_EQ(With(name, "proc/sys/kernel/" + name, "0").state, "off");
}

}  // namespace
}  // namespace bulkhead::check
