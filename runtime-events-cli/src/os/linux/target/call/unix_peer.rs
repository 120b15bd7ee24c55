//! Asks the kernel what a Unix socket is connected to, as `ss` does. `/proc` does not show it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const REQUEST_BYTES: u32 = 40;
/// The netlink header, and a `unix_diag_msg`.
const REPLY_HEADER_BYTES: usize = 32;
/// The attributes of a reply. Asking for one takes the bit of that number.
const NAME: u16 = 0;
const PEER: u16 = 2;

/// The address of the socket's peer. `None` if it has none, or is in another network namespace.
pub(super) fn name(inode: u64) -> Option<Vec<u8>> {
    let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: the call takes no pointers.
    let descriptor = unsafe { libc::socket(libc::AF_NETLINK, kind, libc::NETLINK_SOCK_DIAG) };
    // SAFETY: the descriptor was just opened, and nothing else owns it.
    let kernel = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
    let peer = ask(&kernel, inode.try_into().ok()?, PEER)?;
    ask(&kernel, u32::from_ne_bytes(*peer.first_chunk()?), NAME)
}

fn ask(mut kernel: &File, inode: u32, attribute: u16) -> Option<Vec<u8>> {
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[libc::AF_UNIX as u8, 0, 0, 0],
        // In any state.
        &[0xff; 4],
        &inode.to_ne_bytes(),
        &(1_u32 << attribute).to_ne_bytes(),
        // With any cookie.
        &[0xff; 8],
    ];
    kernel.write_all(&request.concat()).ok()?;
    let mut reply = [0; 512];
    let length = kernel.read(&mut reply).ok()?;
    let number_at =
        |bytes: &[u8], start| Some(u16::from_ne_bytes(*bytes.get(start..)?.first_chunk()?));
    number_at(&reply, 4).filter(|&kind| kind == SOCK_DIAG_BY_FAMILY)?;
    let mut rest = reply.get(REPLY_HEADER_BYTES..length)?;
    loop {
        let length = usize::from(number_at(rest, 0)?);
        let value = rest.get(4..length)?;
        if number_at(rest, 2)? == attribute {
            return Some(value.into());
        }
        rest = rest.get(length.next_multiple_of(4)..)?;
    }
}
