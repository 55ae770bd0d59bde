//! `aws`, `gcloud`, `az` and Terraform.
//!
//! Subcommands are listed one by one, because a verb says too little: `aws lambda list-functions`
//! prints every function's environment, and `az storage account keys list` prints keys.

use super::{Client, PLAIN, Read, anything, bare_names, each, each_operand, is_on, no_operand};
use crate::arg::among;
use crate::programs::options::Parsed;
use crate::scan::Scan;

pub(super) const CLIENTS: &[Client] = &[
    Client {
        names: "aws",
        leading: "--profile= --region= --output= --no-cli-pager --endpoint-url@",
        common: "--profile= --region= --output= --no-cli-pager --endpoint-url@ --query= --color= \
            --max-items= --max-results= --page-size= --no-paginate --starting-token=",
        urls: "s3://",
        reads: AWS,
        secrets: "secretsmanager get-secret-value|batch-get-secret-value, kms decrypt, \
            ssm get-parameter|get-parameters|get-parameters-by-path|get-parameter-history, \
            sts assume-role|get-session-token|get-federation-token, eks get-token, \
            ecr|ecr-public get-login-password|get-login|get-authorization-token, \
            codeartifact get-authorization-token, rds generate-db-auth-token, s3 presign, \
            configure get|export-credentials, ec2 get-password-data",
        dumps: "lambda list-functions|get-function|get-function-configuration, \
            ecs describe-task-definition|describe-tasks, \
            ec2 describe-instance-attribute|describe-launch-template-versions",
        ..PLAIN
    },
    Client {
        names: "gcloud",
        leading: "--project=",
        common: "--project= --filter= --limit= --sort-by= --page-size= --region= --zone= \
            --location= -q --quiet --access-token-file@ --impersonate-service-account@ \
            --flags-file@",
        urls: "gs://",
        reads: GCLOUD,
        secrets: "auth print-access-token|print-identity-token|describe, \
            auth application-default print-access-token, config config-helper, \
            secrets versions access",
        dumps: "run services|jobs|revisions describe, functions describe, \
            container clusters describe, compute project-info describe",
        ..PLAIN
    },
    Client {
        names: "gsutil",
        urls: "gs://",
        reads: &[("ls|du", anything, "-dhlrs")],
        ..PLAIN
    },
    Client {
        names: "az",
        common: "-gno= --resource-group= --name= --output= --query= --subscription= \
            --only-show-errors",
        reads: AZ,
        secrets: "account get-access-token, keyvault secret show|download, acr credential show, \
            storage account keys list, storage account show-connection-string",
        dumps: "webapp|functionapp config appsettings|connection-string list",
        check: azure_values,
        ..PLAIN
    },
    // `plan`, `validate` and `graph` run the providers' programs.
    Client {
        names: "terraform tofu",
        leading: "whole -chdir=",
        common: "whole -no-color",
        reads: &[
            ("version", no_operand, "-json"),
            ("providers, workspace list|show", no_operand, ""),
            ("state list", anything, "-id="),
            ("fmt", only_checks, "-check -recursive"),
        ],
        secrets: "state pull",
        dumps: "output|show|console, state show",
        ..PLAIN
    },
];

const AWS: &[Read] = &[
    (
        "sts get-caller-identity, configure list|list-profiles",
        no_operand,
        "",
    ),
    (
        "s3 ls",
        anything,
        "--human-readable --recursive --summarize",
    ),
    (
        "s3api list-buckets|list-objects|list-objects-v2|list-object-versions|head-bucket\
         |head-object|get-bucket-location|get-bucket-versioning|get-bucket-tagging\
         |get-bucket-policy|get-bucket-encryption|get-public-access-block",
        no_operand,
        "--bucket= --delimiter= --key= --max-keys= --prefix=",
    ),
    (
        "ec2 describe-instances|describe-instance-status|describe-instance-types|describe-images\
         |describe-volumes|describe-snapshots|describe-vpcs|describe-subnets|describe-addresses\
         |describe-security-groups|describe-route-tables|describe-network-interfaces\
         |describe-nat-gateways|describe-internet-gateways|describe-regions|describe-tags\
         |describe-availability-zones|describe-key-pairs",
        anything,
        "--filter= --filters= --group-ids= --group-names= --image-ids= --instance-ids= \
         --instance-types= --owner-ids= --owners= --snapshot-ids= --subnet-ids= --volume-ids= \
         --vpc-ids=",
    ),
    (
        "iam list-users|list-roles|list-groups|list-policies|list-role-policies\
         |list-attached-role-policies|list-attached-user-policies|list-account-aliases|get-user\
         |get-role|get-policy|get-policy-version|get-role-policy",
        no_operand,
        "--only-attached --path-prefix= --policy-arn= --policy-name= --role-name= --scope= \
         --user-name= --version-id=",
    ),
    (
        "logs describe-log-groups|describe-log-streams|get-log-events|filter-log-events|tail",
        anything,
        "--descending --end-time= --filter-pattern= --follow --format= --limit= \
         --log-group-name= --log-group-name-prefix= --log-stream-name= --order-by= --since= \
         --start-time=",
    ),
    (
        "cloudwatch describe-alarms|list-metrics|get-metric-statistics",
        anything,
        "--alarm-names= --dimensions= --end-time= --metric-name= --namespace= --period= \
         --start-time= --state-value= --statistics=",
    ),
    (
        "cloudformation list-stacks|list-stack-resources|describe-stacks|describe-stack-events\
         |describe-stack-resources",
        anything,
        "--stack-name= --stack-status-filter=",
    ),
    (
        "ecs list-clusters|list-services|list-tasks|list-task-definitions|describe-clusters\
         |describe-services, \
         eks list-clusters|list-nodegroups|describe-cluster|describe-nodegroup",
        anything,
        "--cluster= --cluster-name= --clusters= --name= --nodegroup-name= --service-name= \
         --services=",
    ),
    (
        "ecr describe-repositories|describe-images|list-images",
        anything,
        "--image-ids= --repository-name= --repository-names=",
    ),
    (
        "rds describe-db-instances|describe-db-clusters|describe-db-snapshots, \
         dynamodb list-tables|describe-table",
        no_operand,
        "--db-cluster-identifier= --db-instance-identifier= --table-name=",
    ),
    (
        "elbv2 describe-load-balancers|describe-target-groups|describe-target-health, \
         autoscaling describe-auto-scaling-groups, sqs list-queues, sns list-topics, \
         route53 list-hosted-zones|list-resource-record-sets, acm list-certificates",
        no_operand,
        "--hosted-zone-id= --names= --queue-name-prefix= --target-group-arn=",
    ),
];

const GCLOUD: &[Read] = &[
    (
        "version, auth list, config list, config configurations list, \
         projects|organizations|services list, iam service-accounts|roles list, \
         storage buckets list, artifacts repositories list, pubsub topics list, \
         sql instances list, dns managed-zones list",
        no_operand,
        "--available --enabled --format=",
    ),
    ("config get|get-value", gcloud_properties, ""),
    (
        "projects describe|get-iam-policy, sql instances describe, \
         compute instances|disks|networks|addresses|firewall-rules|images|snapshots|zones|regions\
         |machine-types list|describe, compute networks subnets list|describe",
        bare_names,
        "--format= --regions= --zones=",
    ),
    // With `--format`, these would print environments or a cluster's credentials.
    (
        "run services|jobs|revisions list, functions|builds list, \
         container clusters|node-pools list, app services|versions list",
        no_operand,
        "--cluster= --platform= --service=",
    ),
    ("logging read", anything, "--format= --freshness= --order="),
    ("storage ls", anything, "-lr --long --recursive"),
];

const AZ: &[Read] = &[
    (
        "version, account list-locations, \
         account|group|vm|vmss|disk|aks|acr|webapp|functionapp|keyvault list|show, \
         storage account list|show, network vnet|nsg|nic|lb|public-ip list|show, \
         sql server list|show, resource list, role assignment list, ad signed-in-user show",
        no_operand,
        "-d -l= --all --assignee= --location= --resource-type= --show-details --tag=",
    ),
    (
        "aks nodepool list|show, acr repository list|show-tags",
        registry_name,
        "--cluster-name= --repository= --top=",
    ),
];

fn gcloud_properties(scan: &mut Scan, parsed: &Parsed) {
    let harmless = "account project core/account core/project compute/region compute/zone \
        run/region";
    each_operand(scan, parsed, |name| among(harmless, name));
}

/// `az` replaces `@path` with the file's content, in a word or after its `=`.
fn azure_values(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.all_values(), |value| {
        !value.starts_with('@') && !value.contains("=@")
    });
}

/// A registry's name becomes a host.
fn registry_name(scan: &mut Scan, parsed: &Parsed) {
    each(scan, parsed.values("-n --name"), |name| !name.contains('.'));
    no_operand(scan, parsed);
}

/// After an operand, `-check` would be no option.
fn only_checks(scan: &mut Scan, parsed: &Parsed) {
    if !is_on(parsed, "-check") {
        scan.veto("without `-check`, `fmt` rewrites files");
    }
    no_operand(scan, parsed);
}
