"""Programs that delete, copy, pack and write files."""

import os
import tarfile
import zipfile

from corral.model.effects import Loss
from tests.support.losses import finding, misjudged


def test_options_are_read_as_the_program_reads_them(here):
    here.write("-rf", "a file with an awkward name")
    table = r"""
        ask   rm -- -rf
        ask   rm -- --help
        ask   rm build notes.txt -r
        ask   /bin/rm -i notes.txt
        allow rm notes.txt --version
        allow rm --interactive=never -rv dist
        allow rm -f
        ask   truncate -s0 notes.txt
        ask   truncate -r README.md notes.txt
        allow truncate -r notes.txt README.md
        ask   dd of=notes.txt
        ask   dd if=/dev/zero $(cat where)
        allow dd if=notes.txt status=none
        allow shred --random-source notes.txt /tmp/x
        ask   sort -uonotes.txt README.md
        ask   sort --out=notes.txt README.md
        allow sort -to notes.txt
        allow uniq -f 1 notes.txt
        ask   openssl genrsa -out .env 2048
        allow openssl x509 -in notes.txt -noout -outform der
        allow touch -r infra/main.tf stamp
        allow mkdir -m 700 private
        allow ls | tee -ai notes.txt >(wc -l)
        deny  ls | tee -a /etc/hosts
        deny  sed -Ei.bak -e s/a/b/ infra/main.tf
        allow sed -n -e p -f infra/main.tf infra/main.tf
        allow sed -i -f infra/main.tf notes.txt
        ask   sed --in-place '1,$ d' notes.txt
        deny  yq -i .a=1 corral.yaml
        allow yq .a corral.yaml
        deny  patch -p1 <<'END'⏎--- a/infra/main.tf⏎+++ b/infra/main.tf⏎END
        allow patch --dry-run infra/main.tf fix.diff
        allow sed -i.bak s/a/b/ notes.txt && rm notes.txt.bak
        ask   git diff | patch -Rp1
        deny  vim -es -c wq infra/main.tf
        ask   xxd -r -c 8 dump notes.txt
        ask   gio remove notes.txt
        ask   python3 -m venv --clear data
        deny  ssh-keygen -t ed25519 -f ~/.ssh/id_ed25519
        ask   mv notes.txt a.c; cc -o a.c main.c
        ask   exec 3> notes.txt
        ask   { date; } 2>&1 >notes.txt
        ask   ls 2> .env
        allow cat 0<> notes.txt
    """
    assert misjudged(table, here) == []


def test_a_copy_or_move_is_judged_by_where_it_lands(here):
    here.write("draft/app.py", "another")
    here.write("draft/src/app.py", "another")
    here.write("draft/infra/new.tf", "")
    os.symlink("notes.txt", here / "link")
    os.symlink("src", here / "current")
    table = """
        ask   cp draft/app.py src
        ask   cp -t src draft/app.py
        ask   cp draft/*.py src/
        ask   cp draft/app.py current
        ask   cp -r draft/src .
        ask   cp -rT draft/src src
        allow cp -r draft/src src
        allow cp -r draft docs
        deny  cp -a draft/. .
        ask   cd draft && cp --parents src/app.py ..
        allow cp --update=none draft/app.py src
        ask   cp -nf draft/app.py src/../src/app.py
        ask   cp README.md link
        ask   cp "$(pwd -P | rev)/app.py" src
        allow cp "$(pwd -P | rev)/new.py" src
        ask   mv draft/app.py src
        ask   mv -f draft/app.py README.md src
        allow mv -b draft/app.py src
        allow mv draft src
        allow mkdir old && mv notes.txt .env old
        allow mv data/ archive/
        ask   sed s/a/b/ src/app.py > t && mv t src/app.py
        allow sed s/a/b/ src/util.py > t && mv t src/util.py
        ask   install -D draft/app.py src/app.py
        deny  install -d /opt/tool
        deny  install draft/app.py /usr/local/bin
        allow ln -sfn docs current
        ask   ln -f draft/app.py src
        deny  ln -s ../../draft/app.py .git/hooks/pre-commit
    """
    assert misjudged(table, here) == []


def test_rsync_is_judged_by_what_it_would_replace_and_delete(here):
    here.write("mirror/guide.md", "edited here")
    here.write("mirror/keep.log", "only here")
    table = """
        ask   rsync -a docs/ mirror
        allow rsync -a docs mirror
        allow rsync -a --ignore-existing docs/ mirror
        allow rsync -a --exclude '*.md' docs/ mirror
        ask   rsync -a --delete --exclude '*.md' docs/ mirror
        allow rsync -a --del --exclude '*.md' --exclude=keep.log docs/ mirror
        ask   rsync -a --delete-excluded --exclude '*' docs/ mirror
        allow rsync -a --delete --backup-dir=/tmp/old docs/ mirror
        allow rsync -avn --delete docs/ mirror
        ask   mkdir /tmp/void; rsync -a --delete /tmp/void/ src/
        deny  rsync -a --delete docs/ .
        ask   rsync -a -e 'ssh -n' example.com:site/ mirror/
        allow rsync -a example.com:site/ fetched/
        ask   rsync -a --remove-source-files data/ /tmp/d/ && rm -r /tmp/d
        ask   rsync -a src rsync://example.com/module
        allow rsync example.com:site/
    """
    assert misjudged(table, here) == []
    found = finding("rsync -a --delete --ignore-existing docs/ mirror/", here)
    assert found.losses == (Loss("mirror/keep.log", "untracked"),)


def test_an_archive_is_judged_by_its_members(here):
    with tarfile.open(here / "old.tgz", "w:gz") as archive:
        archive.add(here / "src", "src")
    with zipfile.ZipFile(here / "old.zip", "w") as archive:
        archive.writestr("deep/notes.txt", "older")
    here.write("broken.tgz", "no archive")
    table = """
        ask   tar xzf old.tgz
        ask   tar -xf old.tgz --strip-components 1 -C src
        ask   tar xz < old.tgz
        allow tar -xf old.tgz src/util.py
        allow tar -xf old.tgz -C docs
        allow tar -xkf old.tgz
        ask   git archive HEAD | tar x
        allow git archive HEAD | tar x -C /tmp
        allow tar -xOf old.tgz
        allow tar tzf old.tgz
        allow tar xf broken.tgz
        deny  tar xf old.tgz -C /usr/local
        ask   tar cfz old.tgz docs
        allow tar -rf old.tgz docs
        allow tar cf - src | wc -c
        allow unzip -o old.zip
        ask   unzip -oj old.zip
        allow unzip -nj old.zip
        deny  unzip old.zip -d infra
        allow gzip notes.txt
        ask   touch old.tgz.x; mv old.tgz notes.txt.gz; gunzip -f notes.txt.gz
        deny  gzip infra/main.tf
    """
    assert misjudged(table, here) == []


def test_a_download_is_judged_by_the_file_that_it_lands_on(here):
    table = """
        ask   curl -fsSLO 'https://example.com/notes.txt?raw=1'
        allow curl -fsSLO https://example.com/tool.tgz
        ask   curl --output-dir src -o app.py https://example.com
        allow curl -H 'X-o: notes.txt' -o - https://example.com
        deny  curl -o /usr/local/bin/tool https://example.com
        ask   wget -qO .env https://example.com
        ask   wget -N https://example.com/notes.txt
        deny  wget -P infra https://example.com/a.tf
    """
    assert misjudged(table, here) == []


def test_only_a_sweeping_or_unsafe_change_of_modes_asks(here):
    table = """
        allow chmod 755 src/app.py; chmod u+x,go-w src/*.py; chmod -w notes.txt; chmod 0400 .env
        allow chmod --reference README.md notes.txt
        allow touch probe && chmod 000 probe
        ask   chmod 4755 src/app.py
        ask   chmod o+w .env
        ask   chmod -R -x src
        ask   chmod 644 -R src
        ask   chgrp -hR users docs
        deny  chmod +x .git/hooks/update.sample
        deny  chown 0 /etc/hostname
    """
    assert misjudged(table, here) == []


def test_another_machines_files_are_no_evidence(here):
    table = """
        ask   ssh example.com rm -r build
        ask   ssh example.com 'date > README.md'
        allow ssh example.com 'ls 2>/dev/null; mkdir -p /srv/x; date >> /var/log/x'
    """
    assert misjudged(table, here) == []


def test_odd_names_are_found(here):
    name = os.fsdecode(b"docs/a b\n\xff*.md")
    here.write(name, "mine")
    assert finding("rm -r docs", here).losses == (Loss(name, "untracked"),)
    assert finding("git clean -f docs", here).losses == (Loss(name, "untracked"),)


def test_a_command_is_shown_as_it_was_typed(here):
    assert finding("echo 'a b' > notes.txt", here).command == "echo 'a b' > notes.txt"
    assert finding("rm src/$(cat name)", here).command == "rm src/$(cat name)"
