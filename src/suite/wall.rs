//! The wall: a mount namespace in which the store is read-only to a worker and its children. It
//! stands before the interpreter starts. Only the server can open it, from outside, for one folder.

use std::path::{Path, PathBuf};

use digline_protocol::{STORE_FOLDER, Stamp};

#[cfg(target_os = "linux")]
pub use linux::{Keys, enclose};
#[cfg(not(target_os = "linux"))]
pub use nowhere::{Keys, enclose};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wall {
    store: PathBuf,
    /// Which folder that is, if it exists.
    identity: Option<(u64, u64, Option<i64>)>,
}

impl Wall {
    pub fn around(root: &Path) -> Self {
        let store = root.join(STORE_FOLDER);
        Self { identity: Stamp::of(&store).as_ref().map(Stamp::identity), store }
    }

    /// `None` while there is no folder to bind.
    pub fn store(&self) -> Option<&Path> {
        self.identity.map(|_| &*self.store)
    }
}

#[cfg(not(target_os = "linux"))]
mod nowhere {
    use std::io;
    use std::path::Path;
    use std::process::{Child, Command};

    pub enum Keys {}

    pub fn enclose(_: &Path, _: &mut Command) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    impl Keys {
        pub fn of(_: &Child) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn open(&self, _: &Path) -> io::Result<()> {
            match *self {}
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CStr, CString};
    use std::fs::File;
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::CommandExt;
    use std::path::Path;
    use std::process::{Child, Command};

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

    /// A worker's user and mount namespaces.
    pub struct Keys(File, File);

    /// Makes `command` raise the wall before it starts, or fail to start.
    pub fn enclose(store: &Path, command: &mut Command) -> io::Result<()> {
        let store = CString::new(store.as_os_str().as_bytes())?;
        let own_user = [
            (c"/proc/self/setgroups", "deny".to_owned()),
            (c"/proc/self/uid_map", format!("{0} {0} 1", geteuid().as_raw())),
            (c"/proc/self/gid_map", format!("{0} {0} 1", getegid().as_raw())),
        ];
        // SAFETY: between fork and exec, `raise` makes system calls and allocates nothing.
        unsafe { command.pre_exec(move || Ok(raise(&store, &own_user)?)) };
        Ok(())
    }

    impl Keys {
        pub fn of(worker: &Child) -> io::Result<Self> {
            let namespace = |kind| File::open(format!("/proc/{}/ns/{kind}", worker.id()));
            Ok(Self(namespace("user")?, namespace("mnt")?))
        }

        /// Makes one folder of the store writable. Only a process with one thread can enter a
        /// namespace, so a forked one does it, and ends without executing anything.
        pub fn open(&self, folder: &Path) -> io::Result<()> {
            let (user, mounts) = (self.0.try_clone()?, self.1.try_clone()?);
            let folder = CString::new(folder.as_os_str().as_bytes())?;
            let enter_and_bind = move || {
                // Refused if it is already ours, as for root.
                let _ = thread::move_into_link_name_space(user.as_fd(), None);
                thread::move_into_link_name_space(mounts.as_fd(), None)?;
                bind(&folder, MountFlags::empty())?;
                // SAFETY: nothing of the server's is to be cleaned up in this copy of it.
                unsafe { libc::_exit(0) }
            };
            let mut forked = Command::new("/");
            // SAFETY: as in `enclose`.
            unsafe { forked.pre_exec(enter_and_bind) }.status().map(drop)
        }
    }

    fn raise(store: &CStr, own_user: &[(&CStr, String)]) -> rustix::io::Result<()> {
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
        bind(store, MountFlags::RDONLY)?;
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

    fn bind(folder: &CStr, access: MountFlags) -> rustix::io::Result<()> {
        mount::mount_bind_recursive(folder, folder)?;
        // The kernel refuses a remount that would clear one of these.
        let locked =
            StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let inherited = rustix::fs::statvfs(folder)?.f_flag & locked;
        let flags = MountFlags::BIND | access | MountFlags::from_bits_retain(inherited.bits() as _);
        mount::mount_remount(folder, flags, c"")
    }
}
