"""The approvals page, in Chromium."""

import os
import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import copy_project
from tests.support.approvals import Server, decisions, keygen, pending, refused, waiting
from tests.support.waiting import wait_until

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 800}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport=DESKTOP) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def look(page, name):
    """Check both sizes for anything that sticks out. CORRAL_SCREENSHOTS names a folder for pictures."""
    own = page.viewport_size
    for size in (DESKTOP if own == PHONE else PHONE, own):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("CORRAL_SCREENSHOTS"):
            page.wait_for_timeout(900)
            page.screenshot(path=f"{folder}/{name}-{size['width']}.png", full_page=True)


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_approve_and_reject_and_see_the_outcome(project, page, screen):
    page.set_viewport_size(screen)
    with Server(project) as server:
        page.goto(server.link)
        expect(page.get_by_text("Nothing needs you")).to_be_visible()
        assert server.token not in page.url

        with waiting(project, f"rm -r src; exit 3 #{'x' * 300}") as (command, _):
            card = page.locator(".card")
            expect(card).to_contain_text(re.compile("rm -r src.*src/app.py.*uncommitted edits", re.S))
            expect(page).to_have_title("(1) corral")
            timer = card.get_by_role("timer")
            expect(timer).to_contain_text("Waiting")
            expect(timer).not_to_have_text(timer.inner_text())
            look(page, "request")
            card.get_by_role("button", name="Approve once").click()
            assert command.wait(60) == 3
        expect(page.locator("#history")).to_contain_text("Ran, exit 3")

        with waiting(project, "rm .env") as (command, _):
            card.get_by_role("button", name="Reject").click()
            page.keyboard.type("It holds my settings")
            page.keyboard.press("Enter")
            assert command.wait(60) == 126
            assert "It holds my settings" in command.stderr.read()
        expect(page.locator("#history")).to_contain_text(re.compile("Rejected.*It holds my settings"))
    assert [record["answer"]["channel"] for record in decisions(project)] == ["page", "page"]


def test_a_command_is_shown_as_text(project, page):
    name = "<img src=x onerror=alert(1)>\u202etxt.exe"
    project.write(name, "precious")
    with Server(project) as server, waiting(project, f"rm '{name}'", "--reason", "<b>trust me</b>"):
        page.goto(server.link)
        expect(page.locator(".command")).to_have_text("rm '<img src=x onerror=alert(1)>\\u202etxt.exe'")
        expect(page.locator(".facts")).to_contain_text("<b>trust me</b>")
        assert page.locator("main img, main b").count() == 0


def test_it_shows_the_diff_and_signs_with_the_servers_key(project, page):
    rule = "{match: {verb: [delete, unlink]}, require: [{approval: {signer: kim}}, {dry_run_diff: true}]}"
    project.policy(f"approvers: {{kim: {keygen(project, 'kim')}}}\nrules: [{rule}]")
    script = "rm notes.txt; echo 'Now open.' >> README.md"
    with Server(project, "--key", "kim") as server, waiting(project, script) as (command, _):
        page.goto(server.link)
        expect(page.locator(".diff")).to_contain_text("Now open.")
        expect(page.locator(".card .plain:visible")).to_have_count(0)
        look(page, "signature")
        page.get_by_role("button", name="Sign as kim").click()
        assert command.wait(60) == 0


def test_it_asks_for_its_token_and_says_when_the_server_is_away(project, page):
    with Server(project) as server:
        page.goto(server.url)
        page.get_by_label("Link or token").fill(server.link)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_have_text("Live")
        server.stop()
        expect(page.get_by_role("status")).to_have_text("Reconnecting")
        server.start()
        expect(page.get_by_text("This page needs its token")).to_be_visible()
        page.goto(server.link)
        expect(page.get_by_role("status")).to_have_text("Live")
        page.goto(f"{server.url}/#an-old-token")
        expect(page.get_by_role("alert")).to_contain_text("That link is not valid")
        expect(page.get_by_role("status")).to_have_text("Live")


def test_a_slip_of_the_thumb_answers_nothing_and_grants_are_confirmed(project, page):
    page.set_viewport_size(PHONE)
    with Server(project) as server, waiting(project, "rm notes.txt") as (command, _):
        page.goto(server.link)
        press(page, "Reject")
        page.mouse.dblclick(*centre(page.get_by_role("button", name="Back")), delay=50)
        page.keyboard.press("Escape")
        page.mouse.dblclick(*centre(page.get_by_role("button", name="Allow for an hour…")), delay=50)
        page.keyboard.press("Escape")
        press(page, "Reject")
        page.keyboard.press("Escape")
        order = []
        for _ in range(4):
            order.append(page.evaluate("document.activeElement.textContent"))
            page.keyboard.press("Tab")
        assert order == ["Reject", "Approve once", "Allow for an hour…", "Always allow…"]
        assert (len(pending(project)), command.poll()) == (1, None)

        press(page, "Allow for an hour…")
        expect(page.locator(".confirm")).to_contain_text("Any command like rm that deletes files")
        look(page, "confirm")
        press(page, "Allow for an hour")
        assert command.wait(60) == 0
        with waiting(project, "git reset --hard") as (command, _):
            press(page, "Always allow…")
            expect(page.locator(".confirm")).to_contain_text("git reset --hard")
            press(page, "Always allow")
            assert command.wait(60) == 0
        with waiting(project, "git stash drop") as (_, asked):
            pass
        server.approve(asked)

        press(page, "Allowed")
        rows = page.locator("#allowances li")
        expect(rows).to_have_text([re.compile(words) for words in ("stash drop", "like rm", "reset --hard")])
        look(page, "allowed")
        for row in rows.all():
            press(row, "Revoke")
            expect(row).to_contain_text("Revoked")
    project.write("README.md", "Edited.\n")
    for script in ("git stash drop", "rm .env", "git reset --hard"):
        refused(project, script)


def test_cards_stay_in_place_and_say_what_became_of_them(project, page):
    page.set_viewport_size(PHONE)
    with Server(project, "--keep-token") as server, ExitStack() as stack:
        killed, first = stack.enter_context(waiting(project, "rm notes.txt"))
        changed, second = stack.enter_context(waiting(project, "rm .env"))
        page.goto(server.link)
        page.goto(f"{server.url}/?request={second}")
        one, two = (page.locator(f"[data-id='{each}']") for each in (first, second))
        expect(two).to_be_focused()
        expect(page).to_have_title("(2) corral")
        place = two.bounding_box()

        killed.kill()
        expect(one).to_contain_text(re.compile("Did not run.*Approving starts nothing", re.S))
        expect(page).to_have_title("(1) corral")
        assert two.bounding_box() == place
        project.corral("reject", first, check=True)
        expect(page.locator(".receipt")).to_contain_text("Rejected")
        assert two.bounding_box() == place
        look(page, "receipt")

        server.stop()
        press(two, "Approve once")
        expect(two.get_by_role("alert")).to_contain_text("did not answer")
        server.start()
        expect(two.get_by_role("alert")).to_have_count(0)

        project.write(".env", "MODE=changed\n")
        press(two, "Approve once")
        expect(page.locator("#history")).to_contain_text(
            re.compile("did not run.*rm .env.*changed.*~/shop", re.S)
        )

        # A rejection that loses the race: the page's polls are held back meanwhile.
        (again,) = pending(project)
        card = page.locator(f"[data-id='{again['id']}']")
        press(card, "Reject")
        page.route("**/api/requests?*", lambda route: route.abort())
        expect(page.get_by_role("status")).to_have_text("Reconnecting")
        server.approve(again["id"])
        assert changed.wait(60) == 0
        press(card, "Reject")
        page.unroute("**/api/requests?*")
        expect(page.locator(".receipt").last).to_contain_text(
            re.compile("rejection did not count.*Ran", re.S)
        )


def test_large_requests_fit_and_a_scripts_question_says_what_a_yes_covers(project, page):
    page.set_viewport_size(PHONE)
    for name in ["a b", "a  b", "a b ", *(f"f{number}" for number in range(1497))]:
        project.write(f"photos/{name}", "eleven byte")
    heredoc = "cat > /dev/null <<END\n" + "line\n" * 297 + "END\nrm -r photos"
    project.write(
        "tidy.py", "import os\nfor name in os.listdir('photos'): getattr(os, 'un' + 'link')('photos/' + name)"
    )
    with Server(project) as server:
        page.goto(server.link)
        with waiting(project, heredoc):
            expect(page.locator(".card summary").first).to_have_text("1,494 more")
            assert len(set(page.locator(".losses code").all_inner_texts()[:3])) == 3
            assert page.locator(".approve").bounding_box()["y"] < 2 * PHONE["height"]
            look(page, "large")
            press(page, "Reject")
            page.keyboard.press("Enter")
            press(page.locator("#history"), "Show all 300 lines")
            expect(page.locator("#history .part")).to_have_text(heredoc)
        with waiting(project, "python3 tidy.py") as (command, _):
            expect(page.locator(".card")).to_contain_text(
                re.compile("further deletions.*holds 1,500 files.*undo", re.S)
            )
            look(page, "script")
            press(page, "Approve all its deletions")
            assert command.wait(60) == 0
            assert "deleted or replaced 1,500 files; to get them back: corral undo" in command.stderr.read()
        expect(page.locator("#history li").first).to_contain_text(re.compile("Ran.*1,500 files", re.S))


def test_a_runner_on_another_machine_gets_its_answer_and_its_lasting_rule(project, page, template, scratch):
    runner = copy_project(template, scratch / "runner", project.bin)
    with Server(project) as server:
        runner.policy(f"approval: {{webhook: '{server.url}'}}")
        runner.env["CORRAL_WEBHOOK_TOKEN"] = server.runner_token
        page.goto(server.link)
        with waiting(runner, "git stash drop") as (command, _):
            expect(page.locator(".card")).to_contain_text("from a runner")
            press(page, "Always allow…")
            look(page, "runner")
            press(page, "Always allow")
            assert command.wait(60) == 0
        expect(page.locator("#history")).to_contain_text(re.compile("Ran.*for good", re.S))
    assert "stash drop" in runner.corral("policy", "allow", "--list").stdout
    assert "stash drop" not in project.corral("policy", "allow", "--list").stdout


def test_the_morning_after_shows_steps_and_refusals_and_takes_steps_back(project, page):
    talk = {"CORRAL_CONVERSATION": "night-1"}
    project.policy(
        "approval: {expiry_seconds: 1}\nrules: [{match: {command: rm notes.txt}, decision: allow}]"
    )
    project.sh("echo 'Now open.' >> README.md; touch new.txt", env=talk, check=True)
    project.sh("rm notes.txt", env=talk, check=True)
    refused(project, "rm .env", env=talk)
    with Server(project) as server:
        wait_until(lambda: pending(project) == [])
        page.goto(server.link)
        press(page, "Activity")
        view = page.locator("#activity")
        expect(view).to_contain_text(
            re.compile("night-1.*rm notes.txt.*new.txt.*Missed.*rm .env.*Refused", re.S)
        )
        edit, removal = (
            view.locator(".rows > li", has_text=words).last for words in ("Now open", "rm notes")
        )
        press(edit, "Diff")
        expect(edit.locator(".diff-added")).to_have_text("+Now open.")

        press(removal, "Undo…")
        expect(removal.locator(".step")).to_contain_text("notes.txt")
        look(page, "activity")
        assert not (project / "notes.txt").exists()
        press(removal, "Undo")
        expect(view).to_contain_text("Undo done.")
        assert (project / "notes.txt").read_text() == "Untracked.\n"

        press(edit, "Rewind…")
        expect(edit.locator(".step")).to_contain_text("new.txt")
        project.sh("touch later.txt", check=True)
        press(edit, "Rewind")
        expect(edit.get_by_role("alert")).to_contain_text("changed since the preview")
        assert (project / "new.txt").exists()
        press(edit, "Rewind…")
        press(edit, "Rewind")
        expect(view).to_contain_text("Rewind done.")
        look(page, "rewound")
        assert ((project / "README.md").read_text(), (project / "new.txt").exists()) == (
            "A small shop.\n",
            False,
        )

        (found,) = server.call("GET", "/api/projects").json()["projects"]
        step = f"/api/projects/{found['key']}/steps/{decisions(project)[0]['id']}"
        for method, path in (
            ("GET", "/api/projects"),
            ("GET", f"{step}/diff"),
            ("POST", f"{step}/undo"),
            ("GET", "/api/allowed"),
        ):
            assert server.call(method, path, server.runner_token, json={}).status_code == 403
