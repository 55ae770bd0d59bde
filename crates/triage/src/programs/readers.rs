//! Programs that only read unless an option or an extra operand says otherwise, and their option
//! tables.

use super::options::{self, Parsed};
use super::{Call, searches};
use crate::arg::{Arg, Output, among, is_sink, quoted};
use crate::scan::{Access, Scan};
use crate::search::{Search, WHOLE_TREE};

/// No option or operand of these writes, runs anything or shows a file's content, in GNU or BSD.
const NAMES_ONLY: &str = "ls dir vdir stat df readlink realpath basename dirname pwd echo true \
    false : seq expr factor sleep yes uname arch nproc whoami id groups logname tty users who w \
    uptime free cal ncal locale getconf which type whereis lscpu lsmod lsb_release sw_vers pidof \
    pgrep pstree pathchk namei lsattr tr vmstat";

/// What a program does with its operands.
#[derive(Clone, Copy)]
enum Operands {
    /// Takes them as names or text.
    Names,
    /// Shows the files' content.
    Printed,
    /// Shows a summary of each file.
    Summed,
    /// Prints the first and writes the second.
    InputOutput,
    /// Takes a pattern, then files to search.
    Searched,
    /// Changes a setting if there is one.
    Forbidden,
}

const GREP: &str = "inert gnu -0123456789EFGPHILRTUVZabchilnoqrsvwxyz -ABCDdem= -f< --regexp= \
    --file< --include* --exclude= --exclude-dir= --exclude-from< --after-context= \
    --before-context= --context= --max-count= --label= --binary-files= --devices= --directories= \
    --group-separator= --no-group-separator --color --colour --count --text --extended-regexp \
    --fixed-strings --basic-regexp --perl-regexp --ignore-case --no-ignore-case --word-regexp \
    --line-regexp --null --null-data --no-messages --invert-match --byte-offset --line-number \
    --line-buffered --binary --with-filename --no-filename --only-matching --quiet --silent \
    --recursive --dereference-recursive --initial-tab --files-with-matches --files-without-match";

const RIPGREP: &str = "-.0FHILNPSUVabchilnopqsuvwx -ABCEMTdejmrt= -f< -g* -z! --pre! \
    --hostname-bin! --search-zip! --regexp= --file< --glob* --iglob* --ignore-file< --type= \
    --type-not= --type-list --after-context= --context= --before-context= --max-count= \
    --max-depth= --max-columns= --max-columns-preview --max-filesize= --color= --colors= \
    --replace= --sort= --sortr= --threads= --encoding= --engine= --context-separator= --files \
    --files-with-matches --files-without-match --count --count-matches --fixed-strings \
    --ignore-case --smart-case --case-sensitive --hidden --line-number --no-line-number --column \
    --heading --no-heading --with-filename --no-filename --only-matching --json --word-regexp \
    --line-regexp --invert-match --multiline --multiline-dotall --pcre2 --no-ignore \
    --no-ignore-vcs --text --follow --null --quiet --stats --trim --vimgrep --pretty --passthru \
    --no-messages --no-config --unrestricted --crlf";

const FD: &str = "-01FHILaghilpqsu -ESdejot= -xX! --exec! --exec-batch! --type= --extension= \
    --exclude= --max-depth= --min-depth= --exact-depth= --size= --changed-within= \
    --changed-before= --owner= --color= --max-results= --hidden --no-ignore --no-ignore-vcs \
    --unrestricted --case-sensitive --ignore-case --glob --regex --fixed-strings --follow \
    --absolute-path --full-path --print0 --list-details --strip-cwd-prefix --prune --quiet";

const SORT: &str = "gnu -CMRVbcdfghimnrsuz -Skt= -oT! --output! --compress-program! \
    --temporary-directory! --key= --field-separator= --buffer-size= --parallel= --sort= --check \
    --debug --dictionary-order --general-numeric-sort --human-numeric-sort --ignore-case \
    --ignore-leading-blanks --ignore-nonprinting --merge --month-sort --numeric-sort --random-sort \
    --reverse --stable --unique --version-sort --zero-terminated";

const DIFF: &str = "inert gnu -0123456789BENTZabcdefilnpqrstuwy -CDFILSUWx= -X< --from-file< \
    --to-file< --exclude= --exclude-from< --label= --width= --ignore-matching-lines= \
    --line-format= --new-line-format= --old-line-format= --unchanged-line-format= \
    --changed-group-format= --unchanged-group-format= --old-group-format= --new-group-format= \
    --brief --color --context --unified --recursive --new-file --side-by-side \
    --suppress-common-lines --left-column --ignore-case --ignore-all-space --ignore-space-change \
    --ignore-blank-lines --ignore-trailing-space --minimal --strip-trailing-cr \
    --report-identical-files --show-c-function --text --expand-tabs --no-dereference --normal";

const JQ: &str = "inert -CMRSacejnrs --indent= --arg= --argjson= --args --jsonargs \
    --compact-output --raw-output --tab --join-output --ascii-output --sort-keys --color-output \
    --monochrome-output --null-input --raw-input --slurp --seq --exit-status --stream --unbuffered \
    --raw-output0";

const CHECKSUM: &str = "inert gnu -bctwz -al= --algorithm= --length= --binary --check --tag --text \
    --zero --quiet --status --strict --warn --ignore-missing";

/// Names, what they do with operands, and their options.
const READERS: &[(&str, Operands, &str)] = &[
    (
        "cat",
        Operands::Printed,
        "inert gnu -AETbenstuv --number --number-nonblank --show-all --show-ends --show-tabs \
         --show-nonprinting --squeeze-blank",
    ),
    (
        "head tail",
        Operands::Printed,
        "inert gnu -0123456789Ffqrvz -cns= --bytes= --lines= --pid= --follow --retry --quiet \
         --silent --verbose --zero-terminated",
    ),
    (
        "tac rev",
        Operands::Printed,
        "inert gnu -br -s= --before --regex --separator=",
    ),
    (
        "nl",
        Operands::Printed,
        "inert gnu -p -bdfhilnsvw= --body-numbering= --number-format= --number-separator= \
         --number-width= --starting-line-number= --line-increment=",
    ),
    (
        "cut",
        Operands::Printed,
        "inert gnu -nswz -bcdf= --bytes= --characters= --delimiter= --fields= --output-delimiter= \
         --complement --only-delimited --zero-terminated",
    ),
    (
        "paste",
        Operands::Printed,
        "inert gnu -sz -d= --delimiters= --serial --zero-terminated",
    ),
    (
        "join",
        Operands::Printed,
        "inert gnu -iz -12aejotv= --ignore-case --header --check-order --nocheck-order",
    ),
    (
        "comm",
        Operands::Printed,
        "inert gnu -123iz --output-delimiter= --total --check-order --nocheck-order",
    ),
    (
        "fold fmt",
        Operands::Printed,
        "inert gnu -0123456789bcstu -gpw= --width= --bytes --spaces --split-only --uniform-spacing",
    ),
    (
        "expand unexpand",
        Operands::Printed,
        "inert gnu -0123456789ai -t= --tabs= --all --initial --first-only",
    ),
    (
        "pr",
        Operands::Printed,
        "inert -0123456789FJTacdfmrtv -NWhlow= -Seins? --columns= --merge --omit-header",
    ),
    (
        "column",
        Operands::Printed,
        "inert -JLentx -NRcos= --table --separator= --output-separator= --table-columns= --json",
    ),
    (
        "od",
        Operands::Printed,
        "inert gnu -abcdfhilosvx -ANjt= -w? --address-radix= --format= --read-bytes= --skip-bytes= \
         --width",
    ),
    (
        "hexdump hd",
        Operands::Printed,
        "inert -Cbcdovx -ens= -f< --canonical",
    ),
    (
        "strings",
        Operands::Printed,
        "inert -0123456789adfow -ent= --all --bytes= --radix= --encoding= --print-file-name",
    ),
    (
        "cmp",
        Operands::Printed,
        "inert gnu -bls -in= --bytes= --ignore-initial= --print-bytes --quiet --silent --verbose",
    ),
    ("tsort zcat gzcat bzcat xzcat", Operands::Printed, "-f"),
    (
        "less more",
        Operands::Printed,
        "-EFNRSXeimnrs -oOk! --log-file! --LOG-FILE!",
    ),
    (
        "base64 base32",
        Operands::InputOutput,
        "gnu -Ddi -w= -o! --output! --decode --ignore-garbage --wrap=",
    ),
    (
        "iconv",
        Operands::Printed,
        "gnu -cls -ft= -o! --output! --from-code= --to-code= --list --silent",
    ),
    (
        "shuf",
        Operands::Printed,
        "gnu -erz -in= -o! --output! --echo --input-range= --head-count= --repeat \
         --zero-terminated",
    ),
    ("bc", Operands::Printed, "-lqsw --mathlib --quiet"),
    (
        "numfmt",
        Operands::Names,
        "inert gnu -z -d= --from= --to= --field= --format= --padding= --round= --suffix= --header \
         --grouping",
    ),
    ("sort", Operands::Printed, SORT),
    ("diff", Operands::Printed, DIFF),
    ("jq", Operands::Printed, JQ),
    (
        "uniq",
        Operands::InputOutput,
        "ordered gnu -Dcdiuz -fsw= --count --repeated --all-repeated --group --unique \
         --ignore-case --skip-fields= --skip-chars= --check-chars= --zero-terminated",
    ),
    ("xxd", Operands::InputOutput, "ordered -CEabdeipru -cglos="),
    (
        "wc",
        Operands::Summed,
        "inert gnu -Lclmw --bytes --chars --lines --words --max-line-length --total=",
    ),
    (
        "md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum sum md5",
        Operands::Summed,
        CHECKSUM,
    ),
    (
        "file",
        Operands::Summed,
        "-0ILNbhiknrs -Fe= -fm< -C! --compile! --brief --mime --mime-type --mime-encoding \
         --dereference --no-pad --keep-going",
    ),
    (
        "nm size",
        Operands::Summed,
        "-ABCDSaglnopruv --demangle --dynamic --defined-only --undefined-only --extern-only",
    ),
    (
        "readelf objdump",
        Operands::Summed,
        "-ACDRSTVWadefhlnprstx --all --headers --file-header --dynamic --symbols --syms --wide \
         --disassemble --demangle",
    ),
    ("grep egrep fgrep ggrep", Operands::Searched, GREP),
    ("rg", Operands::Searched, RIPGREP),
    ("fd fdfind", Operands::Names, FD),
    (
        "du",
        Operands::Names,
        "inert gnu -0HLPSabchklmsx -Bdt= -X< --files0-from< --exclude-from< --all --apparent-size \
         --block-size= --bytes --total --max-depth= --human-readable --inodes --si --summarize \
         --threshold= --time --exclude= --one-file-system --dereference",
    ),
    (
        "tree",
        Operands::Names,
        "-ACDFJNQSUXacdfghilnpqrstuvx -ILP= -oR! --dirsfirst --filesfirst --noreport --prune --du \
         --si --gitignore --matchdirs --ignore-case --inodes --charset= --filelimit= --sort= \
         --timefmt=",
    ),
    (
        "date",
        Operands::Names,
        "gnu -Rju -drv= -I? -f< -s! --set! --date= --reference= --file< --iso-8601 --rfc-3339= \
         --rfc-email --utc --universal",
    ),
    (
        "ps",
        Operands::Names,
        "-AFHLMNTZacdefhjlmrwxy -CGOUgopqstu= --sort= --pid= --ppid= --user= --format= --forest \
         --no-headers --no-heading --headers --cols= --width=",
    ),
    ("lsof", Operands::Names, "-PRUablntw -cdpu= -is?"),
    (
        "lsblk",
        Operands::Names,
        "inert -JOPSabdfilmnprt -eo= --all --bytes --fs --json --list --output= --paths \
         --noheadings",
    ),
    (
        "netstat",
        Operands::Names,
        "-46Waeilnoprstuvwx --all --listening --numeric --program --route --tcp --udp",
    ),
    (
        "ss",
        Operands::Names,
        "-46Haeilmnopstuwx -DK! --kill! --diag! --all --listening --numeric --processes --tcp \
         --udp",
    ),
    (
        "locate",
        Operands::Names,
        "-0Abceiqrw -ln= --basename --count --existing --ignore-case --limit= --regex",
    ),
    (
        "hostname",
        Operands::Forbidden,
        "-AIadfis -Fb! --file! --boot! --fqdn --short --domain --ip-address --all-ip-addresses",
    ),
    (
        "dmesg",
        Operands::Forbidden,
        "-HLTdekrtuwx -fl= -CDEcn! --clear! --read-clear! --console-on! --console-off! \
         --console-level! --ctime --human --level=",
    ),
    ("ifconfig", Operands::Names, "-as"),
    ("top", Operands::Forbidden, "-HSbci -Udnopu= -w?"),
    (
        "dpkg-query",
        Operands::Names,
        "-LSWls -f= --list --listfiles --search --show --status --showformat=",
    ),
    (
        "sdiff diff3",
        Operands::Printed,
        "-BWabils -w= -o! --output! --diff-program! --suppress-common-lines",
    ),
    ("zgrep zegrep", Operands::Searched, "-EFHchilnoqvwx -ABCem="),
    ("mount", Operands::Forbidden, "-l -t= -a! --all!"),
    (
        "tee",
        Operands::Forbidden,
        "gnu -aip --append --ignore-interrupts",
    ),
];

pub(super) fn is_listed(name: &str) -> bool {
    among(NAMES_ONLY, name) || READERS.iter().any(|(names, ..)| among(names, name))
}

/// `None` if the program is not one of these.
pub(super) fn inspect(scan: &mut Scan, call: Call) -> Option<Output> {
    if among(NAMES_ONLY, call.name) {
        scan.mention_all(call.args);
        return Some(match call.name {
            "pwd" | "which" | "whoami" | "uname" | "nproc" => Output::Vetted,
            "seq" if call.args.iter().all(|arg| arg.text.parse::<u64>().is_ok()) => Output::Vetted,
            "ls" => {
                scan.list_all(call.args.iter().filter(|arg| !arg.text.starts_with('-')));
                Output::Listed
            }
            _ => Output::Unknown,
        });
    }
    let (_, operands, table) = READERS.iter().find(|(names, ..)| among(names, call.name))?;
    let args = if call.name == "xxd" {
        shorten_xxd_options(call.args)
    } else {
        call.args.to_vec()
    };
    let mut parsed = options::parse(scan, call.name, &[table], &args);
    check_quirks(scan, call, &mut parsed);
    match operands {
        Operands::Names => scan.mention_all(&parsed.operands),
        Operands::Printed if call.name == "diff" => {
            parsed.read_operands(scan, Access::Print);
            parsed.read_operands(scan, Access::Recurse);
            let directories = parsed
                .operands
                .iter()
                .chain(parsed.values("--from-file --to-file"));
            scan.search(Search {
                roots: directories.map(|it| it.text.clone()).collect(),
                depth: if parsed.has("-r --recursive") {
                    WHOLE_TREE
                } else {
                    1
                },
                ..Search::default()
            });
        }
        Operands::Printed => parsed.read_operands(scan, Access::Print),
        Operands::Summed => parsed.read_operands(scan, Access::Search),
        Operands::Searched => return Some(searches::inspect(scan, call, parsed)),
        Operands::InputOutput => {
            if parsed.operands.len() > 1 || parsed.operands.iter().any(Arg::could_multiply) {
                scan.veto(format!("`{}` may write to its second operand", call.name));
            }
            parsed.read_operands(scan, Access::Print);
        }
        Operands::Forbidden => {
            if let Some(operand) = parsed
                .operands
                .iter()
                .find(|arg| call.name != "tee" || !is_sink(&arg.text))
            {
                scan.veto(format!(
                    "`{}` may change {}",
                    call.name,
                    quoted(&operand.text)
                ));
            }
        }
    }
    let passes_lines = among("sort uniq head tail tac cat", call.name) && !parsed.has("-c --bytes");
    Some(match call.name {
        "fd" | "fdfind" => {
            scan.list_all(parsed.operands.iter().skip(1));
            Output::Listed
        }
        _ if passes_lines && parsed.operands.is_empty() => call.stdin,
        _ => Output::Unknown,
    })
}

/// What a table cannot say.
fn check_quirks(scan: &mut Scan, call: Call, parsed: &mut Parsed) {
    let any = |test: fn(&str) -> bool| parsed.operands.iter().any(|operand| test(&operand.text));
    match call.name {
        "date" if any(|text| !text.starts_with('+')) && !parsed.has("-j") => {
            scan.veto("`date` may set the clock")
        }
        "ps" if any(|text| text.contains('e') && !text.contains(',')) => {
            scan.secret("the environment of processes")
        }
        "less" | "more" if any(|text| text.starts_with('+')) => {
            scan.veto("a pager's `+` command can run programs")
        }
        "nm" | "size" | "readelf" | "objdump" | "strings" if any(|text| text.starts_with('@')) => {
            scan.unproven("an `@file` holds more options")
        }
        // `tree` takes each letter's value from the next word, so `-Lo 1 out` writes.
        "tree"
            if call.args.iter().any(|arg| {
                arg.text.starts_with('-')
                    && !arg.text.starts_with("--")
                    && arg.text.contains(['o', 'R'])
            }) =>
        {
            scan.veto("`tree -o` writes")
        }
        "ifconfig"
            if parsed.operands.len() > 1 || parsed.operands.iter().any(Arg::could_multiply) =>
        {
            scan.veto("`ifconfig` may change an interface")
        }
        "jq" => check_jq(scan, parsed),
        _ => {}
    }
}

/// `--arg` takes two words, so which operand is the filter is not certain, and all are checked.
fn check_jq(scan: &mut Scan, parsed: &mut Parsed) {
    let filters = 1 + parsed.values("--arg --argjson").count();
    for filter in parsed.operands.iter().take(filters) {
        let mut words = filter
            .text
            .split(|c: char| !c.is_alphanumeric() && !"._$".contains(c));
        match words.find_map(|word| {
            word.split('.')
                .next()
                .filter(|name| among("env $ENV ENV import include", name))
        }) {
            Some("env" | "$ENV" | "ENV") => scan.secret("the environment"),
            None if filter.literal().is_some() => {}
            _ => scan.unproven("cannot tell what the `jq` filter reads"),
        }
    }
    if filters == 1 {
        parsed.take_scripts("", "");
    }
}

/// `xxd` reads `-plain` as `-p`, not as five options.
fn shorten_xxd_options(args: &[Arg]) -> Vec<Arg> {
    let long = "-plain -ps -postscript -revert -include -bits -cols -len -seek -groupsize";
    args.iter()
        .map(|arg| {
            if among(long, &arg.text) {
                Arg::new(&arg.text[..2])
            } else {
                arg.clone()
            }
        })
        .collect()
}
