//! Writes a commit's files as a tar archive. No filter or attribute applies, so the result is the
//! same on every machine.

use std::error::Error;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{FileMode, ObjectType, Oid, Repository};
use tar::{Builder, EntryType, Header};

use crate::fetch::unpack::{SizeBudget, is_copied};

pub fn archive(
    repository: &Repository,
    commit: Oid,
    subfolder: Option<&str>,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut top = repository.find_commit(commit)?.tree_id();
    if let Some(subfolder) = subfolder {
        let entry = repository
            .find_tree(top)?
            .get_path(Path::new(subfolder))
            .ok();
        let entry = entry.filter(|entry| entry.kind() == Some(ObjectType::Tree));
        top = entry
            .ok_or_else(|| format!("it has no folder {subfolder}"))?
            .id();
    }

    // A few objects can describe billions of files.
    let budget = SizeBudget::default();
    let (objects, mut builder) = (repository.odb()?, Builder::new(Vec::new()));
    let mut pending = vec![(PathBuf::from("package"), top)];
    while let Some((folder, tree)) = pending.pop() {
        for entry in repository
            .find_tree(tree)?
            .iter()
            .filter(|entry| is_copied(entry.name_bytes()))
        {
            let path = folder.join(OsStr::from_bytes(entry.name_bytes()));
            match entry.kind() {
                Some(ObjectType::Tree) => {
                    budget.spend(path.as_os_str().len() as u64)?;
                    pending.push((path, entry.id()));
                }
                Some(ObjectType::Blob) => {
                    budget.spend(objects.read_header(entry.id())?.0 as u64)?;
                    let blob = repository.find_blob(entry.id())?;
                    let mut header = Header::new_gnu();
                    header.set_mode(entry.filemode() as u32 & 0o777);
                    header.set_size(0);
                    if entry.filemode() == i32::from(FileMode::Link) {
                        header.set_entry_type(EntryType::Symlink);
                        builder.append_link(
                            &mut header,
                            path,
                            OsStr::from_bytes(blob.content()),
                        )?;
                    } else {
                        header.set_size(blob.size() as u64);
                        builder.append_data(&mut header, path, blob.content())?;
                    }
                }
                // This is a submodule, which Cline does not fetch either.
                _ => {}
            }
        }
    }
    Ok(builder.into_inner()?)
}
