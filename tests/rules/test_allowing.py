"""An allow rule covers only what it names. The commands are judged, never run."""

import json
import random
import shlex

import pytest

from corral import judge, policy
from corral.rules import registry, schema


def allowing(project, *commands, **keys):
    project.policy(
        json.dumps({"rules": [{"match": {"command": list(commands), **keys}, "decision": "allow"}]})
    )
    return policy.load()


def decision(project, loaded, command):
    return judge.script(command, loaded, str(project.path), env=project.env).decision


CASES = {
    "git push origin feat/*": (
        ["git push origin feat/x", "git push -u origin feat/x feat/y", "git push origin feat/x:feat/y"],
        [
            "git push origin feat/x main",
            "git push origin feat/x:main",
            "git push origin feat/x --tags",
            "git push origin -o feat/x",
            "git push origin feat/$(cat name)",
            "git push -f origin feat/x",
            "git -c remote.origin.push=refs/heads/feat/x:refs/heads/main push origin feat/x",
            "git -c push.default=upstream -c branch.feat/x.merge=refs/heads/main push origin feat/x",
        ],
    ),
    "git push": (["git push", "git push origin main feat/x:main"], ["git push -f"]),
    "git push origin": (["git push origin main"], ["git push other main"]),
    "git restore README.md": (["git restore README.md"], ["git restore README.md src/app.py"]),
    "kubectl": (["kubectl delete ns shop", "kubectl new-verb x"], []),
    "kubectl delete pod": (["kubectl delete pod a b"], ["kubectl delete ns shop"]),
    "kubectl delete pod web-*": (
        ["kubectl -n dev delete pod web-1 web-2"],
        ["kubectl delete pod web-1 db", "kubectl delete pod web-1 --all"],
    ),
    "kubectl delete -f dev.yaml": (
        ["kubectl delete -f dev.yaml"],
        ["kubectl delete -f dev.yaml --filename b"],
    ),
    "terraform destroy -target=a": (
        ["terraform destroy -target=a -auto-approve"],
        ["terraform destroy -target=a -target b"],
    ),
    "docker rm web": (["docker rm web -f"], ["docker rm web db -f"]),
    "aws s3 cp": (["aws s3 cp a s3://b"], []),
    "aws ec2 stop-instances --instance-ids i-1": (
        ["aws ec2 stop-instances --instance-ids i-1 --region eu"],
        ["aws ec2 stop-instances --instance-ids i-1 i-2"],
    ),
    "gcloud run deploy": (["gcloud run deploy api --source ."], []),
    "fly apps": (["fly apps destroy shop", "fly apps move shop"], []),
    "fly machine cordon": (["fly machine cordon a b"], []),
    "fly machine cordon web": (["fly machine cordon web"], ["fly machine cordon web db"]),
    "doctl kubernetes cluster node-pool": (["doctl kubernetes cluster node-pool delete a b"], []),
    "kamal accessory stop cache": (["kamal accessory stop cache -d dev"], ["kamal accessory stop cache db"]),
    "curl -X DELETE https://a.example.com/tmp/*": (
        ["curl -X DELETE https://a.example.com/tmp/1"],
        ["curl -X DELETE https://a.example.com/tmp/1 https://a.example.com/users/1"],
    ),
    "psql -c 'DROP TABLE tmp'": (
        ["psql -c 'DROP TABLE tmp'"],
        ["psql -c 'DROP TABLE tmp' -c 'DROP TABLE users'"],
    ),
}


@pytest.mark.parametrize("rule", CASES)
def test_what_a_rule_covers(here, rule):
    loaded, (covered, others) = allowing(here, rule), CASES[rule]
    assert [each for each in covered if decision(here, loaded, each) != "allow"] == []
    assert [each for each in others if decision(here, loaded, each) != "ask"] == []


def test_a_rule_id_beside_the_command_widens_the_act_and_not_the_targets(here):
    loaded = allowing(here, "git push origin feat/*", rule="git.push*")
    assert decision(here, loaded, "git push -f origin feat/x") == "allow"
    assert decision(here, loaded, "git push -f origin feat/x main") == "ask"


def forms():
    """For every pattern of the catalogue that asks: a command that fits it, with a verb and no target yet."""
    for section in schema.read(registry.files()):
        asking = [each for rule in section.rules if rule.rule.decision == "ask" for each in rule.rule.when]
        for pattern in (*asking, *(f"{each.removesuffix(' *')} delete" for each in section.entry.account)):
            programs, *words = pattern.split()
            if not {"$", "$?"} & set(words):
                rest = [
                    word.split("|")[0].replace("*", "x")
                    for word in words
                    if not word.startswith(("!", "..."))
                ]
                for program in section.programs if programs == "$0" else programs.split("|"):
                    yield shlex.join([program.replace("*", ""), *rest])


def test_no_program_acts_on_one_more_target_than_its_rule_names(here):
    chance = random.Random(1)
    base = policy.load()
    rule = allowing(here, "x").rules[-1]
    checked = 0
    for form in dict.fromkeys(forms()):
        first, second, extra = (f"n{number}" for number in chance.sample(range(1000), 3))
        named = f"{form} {first} {second}"
        wider = judge.script(f"{named} {extra}", base._replace(rules=()), str(here.path), env=here.env)
        if wider.decision == "ask" and [extra in finding.targets for finding in wider.findings] == [True]:
            match = rule.match._replace(command=(tuple(shlex.split(named)),))
            loaded = base._replace(rules=(rule._replace(match=match),))
            assert decision(here, loaded, named) == "allow", named
            assert decision(here, loaded, f"{named} {extra}") == "ask", named
            checked += 1
    assert checked > 500
