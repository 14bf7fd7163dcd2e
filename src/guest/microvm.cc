// The agent as a microVM's init. It does in the guest what the jail does for a container: mounts
// the job's root, bounds the workload with a cgroup, and in the end hands its files over.
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <ctime>

#include "guest/boot.h"
#include "guest/habitat.h"
#include "guest/tree_packer.h"
#include "jail/furnishings.h"
#include "jail/mounts.h"

namespace bulkhead::guest {
namespace {

constexpr size_t kSeedBytes = 64;

// The number after `key` in a small file that is read again and again, or 0.
uint64_t ReadField(const Fd& file, std::string_view key) {
  std::array<char, 512> text{};
  if (!ReadAt(file, std::span(text).first(text.size() - 1), 0)) return 0;
  const size_t start = std::string_view(text.data()).find(key);
  return start == std::string_view::npos ? 0
                                         : std::strtoull(&text.at(start + key.size()), nullptr, 10);
}

Result<Dir> MountAt(const char* path, const char* type, const std::vector<std::string>& options,
                    unsigned attributes) {
  ASSIGN_OR_RETURN(const Dir point, Dir::Create(path));
  ASSIGN_OR_RETURN(Dir mount, jail::NewMount(type, options, jail::kInert | attributes));
  RETURN_IF_ERROR(jail::AttachMount(mount, point, "."));
  return mount;
}

Result<> Bind(const char* source, const char* target) {
  if (mount(source, target, nullptr, MS_BIND, nullptr) != 0)
    return FailErrno("cannot mount {}", target);
  return {};
}

void Prefetch(const char* path) {
  constexpr off_t kMostBytes = 4 << 20;
  const Fd file(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const Result<struct stat> info = Stat(file);
  if (!info || !S_ISREG(info->st_mode) || info->st_size > kMostBytes) return;
  // The mapping ends with the process.
  std::ignore = mmap(nullptr, info->st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
}

class Microvm final : public Habitat {
 public:
  explicit Microvm(BootedMachine machine) : machine_(std::move(machine)) {}

  Result<> Open() {
    const Dir& cgroup = machine_.workload_cgroup;
    ASSIGN_OR_RETURN(bounds().cgroup, cgroup.fd().Duplicate());
    ASSIGN_OR_RETURN(memory_events_, cgroup.OpenBeneath("memory.events", O_RDONLY));
    ASSIGN_OR_RETURN(cgroup_events_, cgroup.OpenBeneath("cgroup.events", O_RDONLY));
    ASSIGN_OR_RETURN(memory_info_, OpenPath("/proc/meminfo", O_RDONLY));
    ASSIGN_OR_RETURN(devices_, Dir::Open("/devices"));
    return {};
  }

  wire::Hello Describe() const override {
    wire::Hello hello = Habitat::Describe();
    hello.available_memory = ReadField(memory_info_, "MemFree:") * 1024;
    return hello;
  }

  bool AwaitsWake() const override { return true; }

  Result<> Wake(const wire::Wake& wake) override {
    RETURN_IF_ERROR(TakeBearings(wake.bearings));
    if (!wake.has_disks) return {};
    RETURN_IF_ERROR(MountTree(wire::kImageDrive, "/image"));
    RETURN_IF_ERROR(MountTree(wire::kAccountsDrive, "/accounts"));
    ASSIGN_OR_RETURN(disk_, MountAt("/disk", "ext4",
                                    {Source(wire::kDiskDrive), "nobarrier", "noinit_itable",
                                     "no_prefetch_block_bitmaps", "errors=remount-ro"},
                                    MOUNT_ATTR_NOATIME));
    RETURN_IF_ERROR(jail::LayOutDisk(disk_));
    return wake.rehearse ? Rehearse(wake.bearings) : Result<>();
  }

  Result<> Furnish(const wire::Furnish& job) override {
    // The clock stood still while the guest waited in the pool.
    RETURN_IF_ERROR(TakeBearings(job.bearings));
    const Dir& cgroup = machine_.workload_cgroup;
    RETURN_IF_ERROR(cgroup.WriteFile("memory.max", std::to_string(job.memory)));
    RETURN_IF_ERROR(cgroup.WriteFile("pids.max", std::to_string(job.pids)));
    for (const char* path : {"upper/scratch", "output"}) {
      RETURN_IF_ERROR(Checked(fchownat(disk_.get(), path, job.uid, job.gid, AT_SYMLINK_NOFOLLOW),
                              "cannot give the workload its folders"));
    }

    std::string lowers = "lowerdir=";
    if (job.has_layer) {
      RETURN_IF_ERROR(MountTree(wire::kLayerDrive, "/layer"));
      lowers += "/layer:";
    }
    if (job.has_input) {
      RETURN_IF_ERROR(MountTree(wire::kInputDrive, "/input"));
      lowers += "/input:";
    }
    ASSIGN_OR_RETURN(
        root_, MountAt("/job", "overlay",
                       {lowers + "/accounts:/image", "upperdir=/disk/upper", "workdir=/disk/work",
                        "redirect_dir=on", "index=off", "metacopy=off", "volatile"},
                       0));
    if (job.has_input) RETURN_IF_ERROR(Bind("/input/scratch", "/job/input"));
    RETURN_IF_ERROR(Bind("/disk/tmp", "/job/tmp"));
    RETURN_IF_ERROR(Bind("/disk/output", "/job/output"));
    constexpr std::array kMounts{"/proc", "/dev"};
    return EnterJobRoot("/job", kMounts, /*with_submounts=*/true);
  }

  int MemoryEvents() const override { return memory_events_.get(); }
  uint64_t OomKills() const override { return ReadField(memory_events_, "\noom_kill "); }

  // The daemon bounds the wait.
  Result<> Hold(bool frozen) override {
    RETURN_IF_ERROR(machine_.workload_cgroup.WriteFile("cgroup.freeze", frozen ? "1" : "0"));
    if (!frozen) return {};
    AwaitCgroup("frozen ", 1);
    Settle();
    return {};
  }

  void Settle() override {
    if (const Result<Dir> disk = disk_.OpenDir(".")) syncfs(disk->get());
  }

  // To read any file, and the overlay's marks.
  wire::Capabilities CapabilitiesToCollect() const override {
    return 1U << CAP_DAC_OVERRIDE | 1U << CAP_SYS_ADMIN;
  }

  Result<wire::Collected> Collect(const wire::Collect& wanted) override {
    if (!wanted.live) RETURN_IF_ERROR(KillWorkload());
    ASSIGN_OR_RETURN(const Dir folder, disk_.OpenDir(wanted.layer ? "upper" : "output"));
    if (!wanted.layer && wanted.globs.empty() && folder.List(0)) return wire::Collected{true};

    const std::string& device = machine_.drives.at(wire::kOutboxDrive);
    ASSIGN_OR_RETURN(const Fd outbox,
                     devices_.OpenBeneath(device.substr(device.rfind('/') + 1), O_WRONLY));
    TreePacker packer(outbox, wanted);
    RETURN_IF_ERROR(packer.Add(wanted.layer ? "upper" : "output", folder));
    // Root inside may have removed or replaced it, and then there is nothing to collect.
    if (const Result<Dir> scratch = root_.OpenDir("scratch"); scratch && !wanted.globs.empty()) {
      RETURN_IF_ERROR(packer.Add("scratch", *scratch, wanted.globs));
    }
    RETURN_IF_ERROR(packer.Finish());
    RETURN_IF_ERROR(Checked(fdatasync(outbox.get()), "cannot hand the files over"));
    return wire::Collected{};
  }

 private:
  // Takes a job's way once, in a mount namespace and a folder that are then thrown away, so that
  // the job finds the kernel's code and data at hand. It runs the agent, and nothing of the image.
  Result<> Rehearse(const wire::Bearings& bearings) {
    const pid_t actor = fork();
    RETURN_IF_ERROR(Checked(actor, "cannot fork"));
    if (actor == 0) _exit(Act(bearings) ? 0 : 1);
    int status = 0;
    if (waitpid(actor, &status, 0) != actor || status != 0) {
      return Fail(Code::kInternal, "the guest cannot run a command");
    }
    return disk_.RemoveTree("rehearsal");
  }

  Result<> Act(const wire::Bearings& bearings) {
    constexpr uint32_t kSomeone = 1000;
    RETURN_IF_ERROR(Checked(unshare(CLONE_NEWNS), "cannot create a mount namespace"));
    ASSIGN_OR_RETURN(disk_, disk_.MakeDirs("rehearsal", 0755));
    RETURN_IF_ERROR(jail::LayOutDisk(disk_));
    RETURN_IF_ERROR(Bind("/disk/rehearsal", "/disk"));
    RETURN_IF_ERROR(Furnish(
        {.memory = 1U << 30, .pids = 8, .uid = kSomeone, .gid = kSomeone, .bearings = bearings}));
    // Most programs begin with these, and reading is not running.
    for (const char* path : {"/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6",
                             "/etc/ld.so.cache", "/bin/sh"}) {
      Prefetch(path);
    }
    ASSIGN_OR_RETURN(const Child child, Spawn({.arguments = {"/proc/self/exe"},
                                               .workdir = "/scratch",
                                               .uid = kSomeone,
                                               .gid = kSomeone},
                                              bounds()));
    waitpid(child.pid, nullptr, 0);
    RETURN_IF_ERROR(Collect({}));
    return {};
  }

  std::string Source(const char* drive) const { return "source=" + machine_.drives.at(drive); }

  Result<Dir> MountTree(const char* drive, const char* path) const {
    return MountAt(path, "erofs", {Source(drive), "ro"}, MOUNT_ATTR_RDONLY);
  }

  // Clones of one snapshot draw the same random bytes until the generator is reseeded.
  Result<> TakeBearings(const wire::Bearings& bearings) const {
    if (bearings.entropy.size() != kSeedBytes) return Fail(Code::kInvalid, "the seed is missing");
    struct {
      int bits = kSeedBytes * 8;
      int size = kSeedBytes;
      std::array<char, kSeedBytes> bytes;
    } seed;
    std::memcpy(seed.bytes.data(), bearings.entropy.data(), kSeedBytes);
    const int random = machine_.random.get();
    RETURN_IF_ERROR(Checked(ioctl(random, RNDADDENTROPY, &seed), "cannot add entropy"));
    RETURN_IF_ERROR(Checked(ioctl(random, RNDRESEEDCRNG), "cannot reseed"));
    constexpr int64_t kBillion = 1'000'000'000;
    const timespec now{bearings.unix_nanoseconds / kBillion, bearings.unix_nanoseconds % kBillion};
    return Checked(clock_settime(CLOCK_REALTIME, &now), "cannot set the clock");
  }

  void AwaitCgroup(std::string_view key, uint64_t value) const {
    pollfd changed{.fd = cgroup_events_.get(), .events = POLLPRI};
    while (ReadField(cgroup_events_, key) != value) poll(&changed, 1, 10);
  }

  Result<> KillWorkload() const {
    if (ReadField(cgroup_events_, "populated ") == 0) return {};
    RETURN_IF_ERROR(machine_.workload_cgroup.WriteFile("cgroup.kill", "1"));
    AwaitCgroup("populated ", 0);
    return {};
  }

  BootedMachine machine_;
  Fd memory_events_;
  Fd cgroup_events_;
  Fd memory_info_;
  Dir devices_;
  Dir disk_;
  Dir root_;
};

}  // namespace

Result<std::unique_ptr<Habitat>> BootMicrovm(Fd& stream) {
  ASSIGN_OR_RETURN(BootedMachine machine, Boot());
  stream = std::move(machine.stream);
  auto microvm = std::make_unique<Microvm>(std::move(machine));
  RETURN_IF_ERROR(microvm->Open());
  return microvm;
}

}  // namespace bulkhead::guest
