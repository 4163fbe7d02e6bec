//! System calls to the kernel that the applier runs on.

use std::io;
use std::os::fd::AsRawFd;

use rustix::net::{AddressFamily, SocketType};
use rustix::thread::{CpuSet, Pid};

use super::Kernel;
use crate::syntax::cpu_list::CpuList;

/// The longest answer is the names of a device's features, at eight words each.
const ANSWER_WORDS: usize = 4096;

pub struct Running;

/// `struct ifreq`, as ethtool's requests use it.
#[repr(C)]
struct Request {
    device: [u8; libc::IFNAMSIZ],
    words: *mut u32,
    unused: [usize; 3],
}

fn check(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Kernel for Running {
    fn set_affinity(&self, thread: i32, cpus: &CpuList) -> io::Result<()> {
        let mut set = CpuSet::new();
        cpus.0
            .iter()
            .map(|cpu| *cpu as usize)
            .filter(|cpu| *cpu < CpuSet::MAX_CPU)
            .for_each(|cpu| set.set(cpu));
        Ok(rustix::thread::sched_setaffinity(Pid::from_raw(thread), &set)?)
    }

    #[expect(unsafe_code, reason = "no safe wrapper has this call")]
    fn set_policy(&self, thread: i32, policy: i32, sched_priority: i32) -> io::Result<()> {
        // SAFETY: the kernel only reads the one struct, which outlives the call.
        check(unsafe {
            libc::sched_setscheduler(thread, policy, &libc::sched_param { sched_priority })
        })
    }

    #[expect(unsafe_code, reason = "no safe wrapper has this call")]
    fn ethtool(&self, device: &str, request: &[u32]) -> io::Result<Vec<u32>> {
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
        let mut words = request.to_vec();
        words.resize(ANSWER_WORDS, 0);
        let mut request =
            Request { device: [0; libc::IFNAMSIZ], words: words.as_mut_ptr(), unused: [0; 3] };
        request
            .device
            .iter_mut()
            .zip(device.bytes().take(libc::IFNAMSIZ - 1))
            .for_each(|(to, from)| *to = from);
        // SAFETY: both buffers outlive the call, and `words` is longer than any answer that is asked for.
        check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL, &raw mut request) })?;
        Ok(words)
    }
}
