"""Destroying infrastructure, cloud resources and container data."""

from hookstead.shell import UNKNOWN

from . import services
from .rule import Rule

_TERRAFORM = "terraform|tofu|terragrunt"
_DOCKER = "docker|podman|nerdctl"
_KUBECTL = "kubectl|oc|k"
_NOT_LOCAL = f"!*localhost*|*127.0.0.1*|*0.0.0.0*|:[0-9]*|{UNKNOWN}/*"

RULES = (
    Rule(
        "infrastructure-destroy",
        "deny",
        "It tears down infrastructure.",
        "Show the plan, such as `terraform plan -destroy`, and let the user apply it.",
        commands=[
            f"{_TERRAFORM} destroy|destroy-all",
            f"{_TERRAFORM} apply -destroy|--destroy",
            "terragrunt run-all|run destroy",
            "pulumi destroy|down !--preview-only",
            "cdk|cdktf|helmfile|kops destroy|delete",
            "serverless|sls|sst|sam remove|delete",
            "eksctl delete",
        ],
    ),
    Rule(
        "infrastructure-unreviewed",
        "ask",
        "It changes infrastructure or its recorded state with no review.",
        "Save a plan with `terraform plan -out`, and let the user read it.",
        commands=[
            f"{_TERRAFORM} apply -auto-approve|--auto-approve",
            f"{_TERRAFORM} state rm|push",
            f"{_TERRAFORM} workspace delete",
            "pulumi stack|state rm|delete",
        ],
    ),
    Rule(
        "cluster-delete",
        "ask",
        "It deletes or drains things in a cluster that nothing will recreate.",
        "Preview it with `--dry-run`, or use `kubectl rollout restart`.",
        commands=[
            f"{_KUBECTL} delete !po|pod|pods|pod/*|job|job/*",
            f"{_KUBECTL} delete --all|-A|--all-namespaces",
            f"{_KUBECTL} drain",
            f"{_KUBECTL} scale --replicas=0",
            f"{_KUBECTL} replace --force",
            "helm uninstall|delete|del|un",
            "kubeadm reset",
            "argocd app delete",
        ],
    ),
    Rule(
        "cloud-delete",
        "ask",
        "It deletes resources or data at a provider.",
        "List what would go, and let the user delete it.",
        commands=[
            "aws * delete-*|terminate-*|purge-*|deregister-*|batch-delete-*|schedule-key-deletion",
            "aws s3 rb|rm",
            "aws s3 sync --delete",
            "gcloud|az|doctl|hcloud|linode-cli|oci|openstack ... delete|delete-batch|purge|destroy",
            "gcloud storage rm",
            "bq rm",
            *services.HOSTING,
            *services.FORGES,
            *services.OBJECT_STORES,
            *services.SECRET_STORES,
            f"curl|http|xh ... DELETE {_NOT_LOCAL}",
            f"curl -XDELETE|--request=DELETE {_NOT_LOCAL}",
            "npm|pnpm|yarn unpublish",
            "cargo|gem yank",
            "vagrant destroy",
            "virsh destroy|undefine|vol-delete",
        ],
    ),
    Rule(
        "backup-delete",
        "ask",
        "It deletes backups or snapshots.",
        "List what would go, with `--dry-run` if the tool has it, and let the user delete it.",
        commands=services.BACKUPS,
    ),
    Rule(
        "queue-delete",
        "ask",
        "It deletes a queue, or the messages that wait in one.",
        "Use a new queue for the experiment, or let the user empty this one.",
        commands=services.QUEUES,
    ),
    Rule(
        "container-data",
        "ask",
        "It deletes volumes, or containers and images wholesale.",
        "Remove this task's containers by name, and keep the volumes.",
        commands=[
            f"{_DOCKER} volume rm|remove|prune",
            f"{_DOCKER} system prune|reset",
            f"{_DOCKER} image prune -a|--all",
            f"{_DOCKER} compose down -v|--volumes",
            "docker-compose|podman-compose down -v|--volumes",
            f"{_DOCKER} stack rm",
            f"{_DOCKER} rm|rmi [*]",
            f"{_DOCKER} container|image rm [*]",
        ],
    ),
)
