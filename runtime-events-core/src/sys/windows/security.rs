//! Who may use a file or a folder. A private one is open only to this user, the system and the
//! administrators. The last two can take any file in any case, as root can on Unix.

use std::ffi::c_void;
use std::fs::File;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::{io, mem, ptr};

use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, ACL_REVISION, AddAccessAllowedAceEx, CONTAINER_INHERIT_ACE,
    CreateWellKnownSid, DACL_SECURITY_INFORMATION, EqualSid, GetAce, GetKernelObjectSecurity,
    GetSecurityDescriptorDacl, GetSecurityDescriptorOwner, GetTokenInformation, InitializeAcl,
    InitializeSecurityDescriptor, IsWellKnownSid, OBJECT_INHERIT_ACE, OWNER_SECURITY_INFORMATION,
    PSID, SE_DACL_PROTECTED, SECURITY_ATTRIBUTES, SECURITY_DESCRIPTOR,
    SetSecurityDescriptorControl, SetSecurityDescriptorDacl, SetSecurityDescriptorOwner,
    TOKEN_QUERY, TOKEN_USER, TokenUser, WELL_KNOWN_SID_TYPE, WinBuiltinAdministratorsSid,
    WinCreatorOwnerSid, WinLocalSystemSid,
};
use windows_sys::Win32::Storage::FileSystem::FILE_ALL_ACCESS;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, own};

const PRIVILEGED: [WELL_KNOWN_SID_TYPE; 2] = [WinLocalSystemSid, WinBuiltinAdministratorsSid];
/// These are in windows-sys's largest module, which would slow every build.
const DESCRIPTOR_REVISION: u32 = 1;
const ALLOWING_ENTRY: u8 = 0;
const DENYING_ENTRY: u8 = 1;

/// Aligned room for a security identifier (SID), which has at most 68 bytes, and a header.
type SidBuffer = [u64; 12];

pub(super) fn process_token() -> io::Result<OwnedHandle> {
    let mut token = ptr::null_mut();
    // SAFETY: `token` is valid for writes, and then has no other owner.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token))?;
        own(token)
    }
}

/// The SID of this process's user, which points into `buffer`.
fn user(buffer: &mut SidBuffer) -> io::Result<PSID> {
    let (token, size) = (process_token()?, size_of_val(buffer) as u32);
    let info = buffer.as_mut_ptr().cast::<TOKEN_USER>();
    // SAFETY: the buffer is aligned and has the size given. The call puts a `TOKEN_USER` first.
    unsafe {
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, info.cast(), size, &mut 0))?;
        Ok((*info).User.Sid)
    }
}

/// Passes `create` the attributes of a private file or folder, whatever its parent allows.
pub(super) fn with_private_attributes<T>(
    create: impl FnOnce(&SECURITY_ATTRIBUTES) -> io::Result<T>,
) -> io::Result<T> {
    let (mut user_buffer, mut list_buffer) = (SidBuffer::default(), [0_u64; 32]);
    let user = user(&mut user_buffer)?;
    let list_bytes = size_of_val(&list_buffer) as u32;
    let list = list_buffer.as_mut_ptr().cast::<ACL>();
    // SAFETY: zeros are a valid descriptor.
    let mut descriptor: SECURITY_DESCRIPTOR = unsafe { mem::zeroed() };
    let descriptor = (&raw mut descriptor).cast::<c_void>();
    // SAFETY: each buffer is aligned and has the size given. An entry holds a copy of its SID, and
    // the user and the list, which the descriptor points to, outlive `create`.
    unsafe {
        let inherited = OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE;
        let allow =
            |sid| check(AddAccessAllowedAceEx(list, ACL_REVISION, inherited, FILE_ALL_ACCESS, sid));
        check(InitializeAcl(list, list_bytes, ACL_REVISION))?;
        allow(user)?;
        for kind in PRIVILEGED {
            let (mut buffer, mut size) = (SidBuffer::default(), size_of::<SidBuffer>() as u32);
            let sid = buffer.as_mut_ptr().cast();
            check(CreateWellKnownSid(kind, ptr::null_mut(), sid, &raw mut size))?;
            allow(sid)?;
        }
        check(InitializeSecurityDescriptor(descriptor, DESCRIPTOR_REVISION))?;
        // An elevated process would otherwise give its files to the administrators' group.
        check(SetSecurityDescriptorOwner(descriptor, user, 0))?;
        check(SetSecurityDescriptorDacl(descriptor, 1, list, 0))?;
        check(SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED))?;
    }
    create(&SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor,
        bInheritHandle: 0,
    })
}

/// A file's owner and access control list.
pub(super) struct Rights([u64; 256]);

impl Rights {
    /// `None` also if the list is far longer than a private one.
    pub(super) fn of(file: &File) -> Option<Self> {
        let mut rights = Self([0; 256]);
        let parts = OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION;
        let (buffer, size) = (rights.0.as_mut_ptr().cast(), size_of::<Self>() as u32);
        // SAFETY: the buffer is aligned and has the size given.
        let found =
            unsafe { GetKernelObjectSecurity(file.as_raw_handle(), parts, buffer, size, &mut 0) };
        // The descriptor holds offsets, not pointers, so it may be moved.
        (found != 0).then_some(rights)
    }

    fn descriptor(&self) -> *mut c_void {
        self.0.as_ptr().cast_mut().cast()
    }

    fn owner(&self) -> Option<PSID> {
        let mut owner = ptr::null_mut();
        // SAFETY: the descriptor is valid, and the call only reads it.
        unsafe { GetSecurityDescriptorOwner(self.descriptor(), &raw mut owner, &mut 0) };
        Some(owner).filter(|owner| !owner.is_null())
    }

    pub(super) fn is_owned_by_user(&self) -> bool {
        let mut buffer = SidBuffer::default();
        // SAFETY: both SIDs are valid.
        let is_same = |(owner, user)| unsafe { EqualSid(owner, user) } != 0;
        self.owner().zip(user(&mut buffer).ok()).is_some_and(is_same)
    }

    pub(super) fn is_private(&self) -> bool {
        let mut buffer = SidBuffer::default();
        let Ok(user) = user(&mut buffer) else { return false };
        // SAFETY: each SID and entry lies in the valid descriptor, which the calls only read. Every
        // entry starts with a header, and an allowing one is an `ACCESS_ALLOWED_ACE`.
        unsafe {
            let is_trusted = |sid| {
                let mut kinds = PRIVILEGED.into_iter().chain([WinCreatorOwnerSid]);
                EqualSid(sid, user) != 0 || kinds.any(|kind| IsWellKnownSid(sid, kind) != 0)
            };
            let mut list = ptr::null_mut::<ACL>();
            GetSecurityDescriptorDacl(self.descriptor(), &mut 0, &raw mut list, &mut 0);
            let is_harmless = |index: u16| {
                let mut entry = ptr::null_mut::<ACCESS_ALLOWED_ACE>();
                GetAce(list, index.into(), (&raw mut entry).cast()) != 0
                    && match (*entry).Header.AceType {
                        ALLOWING_ENTRY => is_trusted((&raw mut (*entry).SidStart).cast()),
                        other => other == DENYING_ENTRY,
                    }
            };
            // Without a list, everyone has access.
            self.owner().is_some_and(is_trusted)
                && !list.is_null()
                && (0..(*list).AceCount).all(is_harmless)
        }
    }
}
