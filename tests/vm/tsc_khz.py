"""Prints the rate of this machine's time stamp counter, in kHz.

/proc/cpuinfo has the cores' momentary rate instead, which would make the guest's clock run wrong.
"""

import ctypes
import mmap
import time

# rdtsc; shl rdx, 32; or rax, rdx; ret
READ_COUNTER = bytes.fromhex("0f31 48c1e220 4809d0 c3")

page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(READ_COUNTER)
read_counter = ctypes.CFUNCTYPE(ctypes.c_uint64)(ctypes.addressof(ctypes.c_char.from_buffer(page)))


def sample():
    """Nanoseconds and ticks, from the attempt that was least interrupted."""
    attempts = [(time.monotonic_ns(), read_counter(), time.monotonic_ns()) for _ in range(20)]
    return min(attempts, key=lambda attempt: attempt[2] - attempt[0])[:2]


start, first = sample()
time.sleep(0.05)
end, last = sample()
print((last - first) * 1_000_000 // (end - start))
