//! Every other program: those known to write, archivers, package managers, and what is left for the
//! decider.

use super::{Call, options, readers};
use crate::arg::{Arg, among, quoted};
use crate::scan::{Access, Scan};

const WRITERS: &str = "rm rmdir unlink shred mv cp install ln link mkdir mkfifo mknod mktemp touch \
    truncate dd chmod chown chgrp chattr setfacl patch rename rsync scp sftp wget split csplit \
    sponge zip cpio ed ex vi vim nvim nano emacs dos2unix unix2dos strip fallocate mkfs mkswap \
    fdisk parted wipefs umount swapon swapoff kill killall pkill renice reboot shutdown halt \
    poweroff useradd userdel usermod groupadd passwd chpasswd chsh modprobe insmod rmmod \
    ssh-keygen trash updatedb logger at";

/// These run commands that cannot be seen here, raise privileges, or change what later words mean.
const OPAQUE: &str = "sudo doas su pkexec runuser eval exec source . trap alias unalias hash \
    enable shopt set unset let declare typeset local readonly mapfile readarray getopts nohup \
    setsid watch parallel chroot nsenter unshare flock ionice taskset chrt strace ltrace script \
    screen tmux ssh";

/// Programs that print their version and stop, besides those that triage knows in full.
const VERSIONED: &str = "python python2 python3 pip pip3 node npm deno bun ruby perl php java \
    javac rustc cargo rustup gcc g++ cc clang clang++ make cmake ninja bash zsh git sed awk gawk \
    find xargs tar gzip curl wget docker uv ruff psql sqlite3 openssl gh";

const TAR: &str = "-JZajtvz -f= -AFIMUcrux! --create! --extract! --get! --append! --update! \
    --delete! --concatenate! --to-command! --use-compress-program! --checkpoint-action! \
    --index-file! --rsh-command! --info-script! --list --verbose --file= --gzip --bzip2 --xz \
    --zstd --wildcards --exclude=";
const COMPRESSOR: &str =
    "-123456789cdfklqtv --stdout --to-stdout --decompress --list --test --keep --quiet --verbose";

/// Names, the subcommands that only read with their options, and the subcommands that change
/// something.
const MANAGERS: &[(&str, &str, &str, &str)] = &[
    (
        "pip pip3",
        "list show freeze check",
        "-eflqv --all --editable --files --format= --local --user --verbose --not-required --log!",
        "install uninstall download wheel",
    ),
    (
        "npm",
        "ls list root prefix",
        "-aglp --all --depth= --global --json --long --parseable --omit=",
        "install i ci add uninstall remove rm update publish unpublish link prune dedupe init",
    ),
    (
        "yarn pnpm bun uv poetry gem bundle composer conda",
        "",
        "",
        "install add remove uninstall update upgrade publish init sync create",
    ),
    (
        "cargo",
        "",
        "",
        "add remove install uninstall update publish new init clean fix",
    ),
    ("go", "", "", "install get generate clean"),
    (
        "apt apt-get dnf yum apk brew snap",
        "",
        "",
        "install add remove del purge uninstall update upgrade autoremove",
    ),
    (
        "docker podman",
        "",
        "",
        "run exec rm rmi kill stop start restart build push pull prune cp",
    ),
    (
        "kubectl helm terraform",
        "",
        "",
        "apply create delete destroy edit exec patch replace scale drain install uninstall upgrade",
    ),
    (
        "systemctl",
        "",
        "",
        "start stop restart reload enable disable mask kill reboot poweroff",
    ),
];

/// Options by which programs that are not otherwise understood are seen to write.
const WRITING_OPTIONS: &[(&str, &str)] = &[
    ("perl ruby yq clang-format autopep8 yapf", "-i"),
    ("gofmt goimports prettier shfmt sysctl", "-w"),
    ("curl", "-oOT"),
    ("crontab", "-er"),
];
const WRITING_LONG_OPTIONS: &str =
    "--fix --write --in-place --inplace --delete --remote-name --upload-file";

pub(super) fn only_prints_version(call: Call) -> bool {
    let [only] = call.args else { return false };
    match only.literal() {
        Some("--version") => among(VERSIONED, call.name) || readers::is_listed(call.name),
        Some("--help") => {
            among("sed awk gawk find xargs tar gzip make curl", call.name)
                || readers::is_listed(call.name)
        }
        Some("-V") => among("python python3 pip pip3 rustc cargo", call.name),
        Some("-v") => among("node npm ruby perl php", call.name),
        Some("-version") => among("java javac", call.name),
        Some("version") => call.name == "go",
        _ => false,
    }
}

pub(super) fn inspect(scan: &mut Scan, call: Call) {
    let name = call.name;
    let program = quoted(name);
    // On a file system that ignores case, `RM` is `rm`.
    let family = name
        .split_once('.')
        .filter(|_| name != ".")
        .map_or(name, |(family, _)| family)
        .to_lowercase();
    let proven = if among(WRITERS, &family) {
        return scan.veto(format!("{program} changes files or the system"));
    } else if among(OPAQUE, &family) {
        return scan.veto(format!("cannot check what {program} does"));
    } else if let Some(lists) = archiver_lists(scan, call) {
        if !lists {
            scan.veto(format!("{program} writes files"));
        }
        true
    } else {
        manager_reads(scan, call)
    };
    if !proven {
        scan.unproven(format!("{program} is not known to only read"));
        if let Some(option) = call
            .args
            .iter()
            .find(|arg| is_writing_option(name, &arg.text))
        {
            scan.veto(format!(
                "{program} writes when given {}",
                quoted(&option.text)
            ));
        }
        search_words(scan, call.args);
    }
}

/// Any word could be a file that the program reads, also inside `--file=x`, `@x` or a line of code.
pub(super) fn search_words(scan: &mut Scan, args: &[Arg]) {
    args.iter()
        .flat_map(|arg| arg.text.split(['=', '@', ':', '\'', '"']))
        .filter(|word| !word.contains([' ', '\n', '(']))
        .for_each(|word| scan.read(word, Access::Search));
}

/// Whether a package manager is asked about what is installed.
pub(super) fn is_local_read(call: Call) -> bool {
    let verb = call.args.first().map_or("", |arg| &arg.text);
    MANAGERS
        .iter()
        .any(|(names, reads, ..)| among(names, call.name) && among(reads, verb))
}

fn is_writing_option(program: &str, word: &str) -> bool {
    let letters = word
        .strip_prefix('-')
        .unwrap_or_default()
        .chars()
        .take_while(char::is_ascii_alphanumeric);
    let writes = |letter| {
        WRITING_OPTIONS
            .iter()
            .any(|(names, set)| among(names, program) && set.contains(letter))
    };
    letters.into_iter().any(writes)
        || among(WRITING_LONG_OPTIONS, word.split('=').next().unwrap_or(word))
}

/// For an archiver or compressor, whether it is told to list or print rather than to write.
fn archiver_lists(scan: &mut Scan, call: Call) -> Option<bool> {
    let mut args = call.args.to_vec();
    let (table, reading) = match call.name {
        "tar" => {
            if let Some(first) = args
                .first_mut()
                .filter(|first| !first.text.starts_with('-'))
            {
                first.text.insert(0, '-');
                // In this old form every letter is an option, even after `f`.
                if first.text.trim_end_matches('f').contains('f') {
                    return Some(false);
                }
            }
            (TAR, "-t --list")
        }
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" => {
            ("ordered", "-c -l -t --stdout --to-stdout --list --test")
        }
        "unzip" => ("ordered -Zlpqtv", "-Z -l -p -t -v"),
        "zipinfo" => ("ordered -12hlmstv", ""),
        _ => return None,
    };
    let parsed = options::parse(
        scan,
        call.name,
        &[table, if table == "ordered" { COMPRESSOR } else { "" }],
        &args,
    );
    if parsed
        .values("-f --file")
        .any(|archive| archive.literal().is_none_or(|path| path.contains(':')))
    {
        scan.unproven("`tar` reads an archive with a colon in its name from another host");
    }
    if table.starts_with("ordered")
        && parsed
            .operands
            .iter()
            .any(|arg| arg.text.starts_with('-') || arg.could_become_option())
    {
        scan.unproven(format!("{} has options after its files", quoted(call.name)));
    }
    parsed.read_operands(scan, Access::Print);
    Some(
        reading.is_empty()
            || parsed.has(reading)
            || (call.name != "tar" && parsed.operands.is_empty()),
    )
}

fn manager_reads(scan: &mut Scan, call: Call) -> bool {
    if let [flag, module, args @ ..] = call.args
        && call.name.starts_with("python")
        && flag.text == "-m"
    {
        // A module of that name in the project would run instead, so this can only veto.
        manager_reads(
            scan,
            Call {
                name: &module.text,
                args,
                ..call
            },
        );
        return false;
    }
    let Some((_, reads, table, writes)) =
        MANAGERS.iter().find(|(names, ..)| among(names, call.name))
    else {
        return false;
    };
    let verb = call
        .args
        .iter()
        .find(|arg| !arg.text.starts_with('-'))
        .and_then(Arg::literal)
        .unwrap_or_default();
    if among(writes, verb) {
        scan.veto(format!(
            "`{} {verb}` changes files or the system",
            call.name
        ));
    }
    let Some((_, args)) = call
        .args
        .split_first()
        .filter(|(first, _)| among(reads, &first.text))
    else {
        return false;
    };
    options::parse(scan, call.name, &[table], args);
    true
}
