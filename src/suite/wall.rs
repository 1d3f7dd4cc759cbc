//! The wall: a mount namespace in which the store is read-only to a worker and its children.

use std::path::{Path, PathBuf};
use std::process::Command;

use digline_protocol::{STORE_FOLDER, Stamp};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wall {
    read_only: PathBuf,
    /// Inside `read_only`.
    pub writable: Option<PathBuf>,
    /// A mount stays with a folder, not with its name: one that was replaced needs a new wall.
    folders: [Option<(u64, u64, Option<i64>)>; 2],
}

impl Wall {
    pub fn around(root: &Path, writable: Option<&Path>) -> Self {
        let read_only = root.join(STORE_FOLDER);
        let identity = |folder: &Path| Some(Stamp::of(folder)?.identity());
        Self {
            folders: [identity(&read_only), writable.and_then(identity)],
            writable: writable.map(Path::to_path_buf),
            read_only,
        }
    }

    /// Makes `command` raise the wall before it starts, or fail to start. False where there is no
    /// store to bind, or no such thing as a mount namespace.
    pub fn enclose(&self, command: &mut Command) -> bool {
        #[cfg(target_os = "linux")]
        return self.folders[0].is_some() && linux::enclose(self, command).is_ok();
        #[cfg(not(target_os = "linux"))]
        return {
            let _ = (command, &self.read_only);
            false
        };
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CStr, CString};
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::CommandExt;
    use std::path::Path;
    use std::process::Command;

    use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
    use rustix::mount::{self, MountFlags, MountPropagationFlags};
    use rustix::process::{getegid, geteuid};
    use rustix::thread::{self, CapabilitySet, UnshareFlags};

    /// What root keeps: its rights over files and users, and none that can move a mount, reach
    /// into another process or open a file by handle.
    const KEPT: CapabilitySet = CapabilitySet::CHOWN
        .union(CapabilitySet::DAC_OVERRIDE)
        .union(CapabilitySet::FOWNER)
        .union(CapabilitySet::FSETID)
        .union(CapabilitySet::KILL)
        .union(CapabilitySet::SETGID)
        .union(CapabilitySet::SETUID)
        .union(CapabilitySet::NET_BIND_SERVICE);

    pub fn enclose(wall: &super::Wall, command: &mut Command) -> io::Result<()> {
        let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let read_only = c_path(&wall.read_only)?;
        let writable = wall.writable.as_deref().map(c_path).transpose()?;
        let own_user = [
            (c"/proc/self/setgroups", "deny".to_owned()),
            (c"/proc/self/uid_map", format!("{0} {0} 1", geteuid().as_raw())),
            (c"/proc/self/gid_map", format!("{0} {0} 1", getegid().as_raw())),
        ];
        // SAFETY: between fork and exec, `raise` makes system calls and allocates nothing.
        unsafe { command.pre_exec(move || Ok(raise(&read_only, writable.as_deref(), &own_user)?)) };
        Ok(())
    }

    fn raise(
        read_only: &CStr,
        writable: Option<&CStr>,
        own_user: &[(&CStr, String)],
    ) -> rustix::io::Result<()> {
        // A user namespace would take from root its access to other users' files, so it is used
        // only where it is needed.
        // SAFETY: neither call unshares the table of file descriptors.
        if unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS) }.is_err() {
            unsafe { thread::unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
            for (file, content) in own_user {
                let file =
                    rustix::fs::open(*file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                rustix::io::write(file, content.as_bytes())?;
            }
        }
        mount::mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        for folder in writable.into_iter().chain([read_only]) {
            mount::mount_bind_recursive(folder, folder)?;
        }
        // The kernel refuses a remount that would clear one of these.
        let locked =
            StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let inherited = rustix::fs::statvfs(read_only)?.f_flag & locked;
        let flags = MountFlags::BIND
            | MountFlags::RDONLY
            | MountFlags::from_bits_retain(inherited.bits() as _);
        mount::mount_remount(read_only, flags, c"")?;

        for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
            // The query fails past the last capability that this kernel knows.
            if !KEPT.contains(capability)
                && thread::capability_is_in_bounding_set(capability) == Ok(true)
            {
                thread::remove_capability_from_bounding_set(capability)?;
            }
        }
        let mut sets = thread::capabilities(None)?;
        sets.inheritable = CapabilitySet::empty();
        thread::set_capabilities(None, sets)
    }
}
