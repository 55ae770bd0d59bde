//! `kubectl`, `helm` and local clusters.

use super::{
    Client, PLAIN, Read, anything, bare_names, dumps_settings, each, each_operand, is_bare_name,
    no_operand,
};
use crate::arg::{among, quoted};
use crate::programs::options::Parsed;
use crate::scan::Scan;

const KUBECTL_GLOBAL: &str = "-n= --namespace= --context= --request-timeout= -s@ --server@ \
    --kubeconfig@ --kuberc@ --cluster@ --user@ --token@ --as@ --as-group@ --certificate-authority@ \
    --insecure-skip-tls-verify@";
const HELM_GLOBAL: &str =
    "-n= --namespace= --kube-context= --kubeconfig@ --kube-apiserver@ --kube-token@";

pub(super) const CLIENTS: &[Client] = &[
    Client {
        names: "kubectl oc",
        leading: KUBECTL_GLOBAL,
        common: KUBECTL_GLOBAL,
        reads: KUBECTL,
        secrets: "create token",
        dumps: "config view, cluster-info dump",
        check: output_format,
        ..PLAIN
    },
    Client {
        names: "helm",
        leading: HELM_GLOBAL,
        common: HELM_GLOBAL,
        reads: HELM,
        dumps: "get, env",
        ..PLAIN
    },
    Client {
        names: "kind",
        reads: &[("get clusters|nodes, version", no_operand, "-n= --name=")],
        secrets: "get kubeconfig",
        ..PLAIN
    },
];

const KUBECTL: &[Read] = &[
    (
        "get",
        get,
        "-Aw -Llo= --all-namespaces --chunk-size= --field-selector= --ignore-not-found \
         --label-columns= --no-headers --output= --selector= --show-kind --show-labels \
         --sort-by= --watch --watch-only --help --raw!",
    ),
    (
        "describe",
        describe,
        "-A -l= --all-namespaces --selector= --show-events --help",
    ),
    (
        "logs",
        anything,
        "-fp -cl= --all-containers --all-pods --container= --follow --ignore-errors \
         --limit-bytes= --max-log-requests= --prefix --previous --selector= --since= \
         --since-time= --tail= --timestamps --help",
    ),
    (
        "top pod|pods|po|node|nodes|no",
        bare_names,
        "-A -l= --all-namespaces --containers --field-selector= --no-headers --selector= \
         --show-capacity --sort-by= --sum",
    ),
    (
        "events",
        no_operand,
        "-Aw -o= --all-namespaces --for= --no-headers --output= --types= --watch",
    ),
    ("explain", bare_names, "--api-version= --recursive"),
    (
        "api-resources|api-versions|cluster-info|version",
        no_operand,
        "-o= --api-group= --client --namespaced --no-headers --output= --short --sort-by= --verbs=",
    ),
    (
        "auth can-i|whoami",
        anything,
        "-Aq --all-namespaces --list --no-headers --quiet --subresource=",
    ),
    (
        "rollout status|history",
        describe,
        "-w -l= --revision= --selector= --timeout= --watch",
    ),
    (
        "config current-context|get-contexts|get-clusters|get-users",
        anything,
        "-o= --no-headers --output=",
    ),
];

/// With `--output` or `--debug`, `status` would print the release's values.
const HELM: &[Read] = &[
    (
        "list|ls",
        no_operand,
        "-Aadqr -flmo= --all --all-namespaces --date --deployed --failed --filter= --max= \
         --no-headers --offset= --output= --pending --reverse --selector= --short --superseded \
         --uninstalled",
    ),
    ("status", bare_names, "--revision="),
    ("history|hist", bare_names, "-o= --max= --output="),
    (
        "search repo|hub",
        anything,
        "-lr -o= --devel --max-col-width= --output= --regexp --version= --versions",
    ),
    (
        "show|inspect chart|values|readme|crds|all",
        charts,
        "--devel --version=",
    ),
    ("dependency|dep list|ls", anything, ""),
    (
        "repo|plugin list|ls, version",
        no_operand,
        "-o= --output= --short",
    ),
];

/// Kinds that are not made to hold credentials, each in the singular, and their short names. Any
/// other kind may be, as many custom ones are.
const KINDS: &str = "all pod po service svc deployment deploy replicaset rs statefulset sts \
    daemonset ds job cronjob cj replicationcontroller rc node no namespace ns event ev endpoints \
    ep endpointslice ingress ing ingressclass networkpolicy netpol persistentvolume pv \
    persistentvolumeclaim pvc storageclass sc volumeattachment csidriver csinode volumesnapshot \
    horizontalpodautoscaler hpa poddisruptionbudget pdb resourcequota quota limitrange limits \
    priorityclass pc runtimeclass lease serviceaccount sa role rolebinding clusterrole \
    clusterrolebinding customresourcedefinition crd apiservice componentstatus cs \
    mutatingwebhookconfiguration validatingwebhookconfiguration gateway gatewayclass httproute \
    certificate servicemonitor";

fn get(scan: &mut Scan, parsed: &Parsed) {
    let mut formats = parsed.values("-o --output");
    let is_table = formats.all(|format| among("wide name", format.text.trim_start_matches('=')));
    check_kinds(scan, parsed, !is_table);
}

fn describe(scan: &mut Scan, parsed: &Parsed) {
    check_kinds(scan, parsed, true);
}

/// Kinds are written as `pods,services NAME` or as `pod/NAME service/NAME`, in any letter case, and
/// with or without a version and a group after a dot.
fn check_kinds(scan: &mut Scan, parsed: &Parsed, shows_content: bool) {
    let operands = parsed.operands.iter().enumerate();
    let with_kinds = operands.filter(|(at, word)| *at == 0 || word.text.contains(['/', ',']));
    for written in with_kinds.flat_map(|(_, word)| word.text.split(',')) {
        let kind = written.split(['/', '.']).next().unwrap_or_default();
        let kind = kind.to_lowercase();
        if kind.contains("secret") {
            scan.secret(&format!("the cluster's {}", quoted(written)));
        } else if among("configmap configmaps cm", &kind) {
            if shows_content {
                dumps_settings(scan, written);
            }
        } else if !is_known_kind(&kind) {
            scan.unproven(format!("{} is not a known kind", quoted(written)));
        }
    }
}

fn is_known_kind(kind: &str) -> bool {
    [("", ""), ("s", ""), ("es", ""), ("ies", "y")]
        .iter()
        .filter_map(|(plural, singular)| Some(format!("{}{singular}", kind.strip_suffix(plural)?)))
        .any(|singular| among(KINDS, &singular))
}

/// The formats that end in `-file` print a local file.
fn output_format(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.values("-o --output"), |written| {
        let written = written.trim_start_matches('=');
        let (format, template) = written.split_once('=').unwrap_or((written, ""));
        let formats = "wide name json yaml kyaml jsonpath jsonpath-as-json custom-columns \
            go-template";
        among(formats, format) && !template.contains(".env")
    });
}

/// A chart of a repository that the user has added, or a folder.
fn charts(scan: &mut Scan, parsed: &Parsed) {
    each_operand(scan, parsed, |chart| {
        let mut parts = chart.trim_end_matches('/').split('/');
        parts.all(|part| part == "." || is_bare_name(part))
    });
}
