# git. A rule without a decision passes where the repository shows that nothing is lost.

- programs: [git, hub, "git-*"]
  code: git.subcommands.effects
  passes:
    - git status
    - git log --oneline -- 'reset --hard'
    - git switch feature
    - git checkout -b fix
    - git reset --soft HEAD~1
    - git commit --amend --no-edit
    - git rebase main feature
    - git stash pop
    - git -c core.pager=cat diff
    - git clean -h
  rules:
    - id: git.reset-hard
      verb: discard
      risk: destructive
      reason: discards uncommitted edits
      hint: git stash keeps them
      safer: git stash
      stops: ["git reset --hard", "git -C docs reset --har feature", "git reset --merge"]
      passes: ["git reset --keep feature", "git stash && git reset --hard"]
    - id: git.checkout-files
      verb: discard
      risk: destructive
      reason: discards uncommitted edits
      hint: git stash keeps them
      safer: git stash push src/app.py
      stops: ["git checkout -- src", "git restore '*.py'", "git checkout-index -af", "git diff | git apply -R"]
      passes: ["git checkout src/util.py", "git restore -S .", "git checkout feature -- src/util.py"]
    - id: git.checkout-force
      verb: discard
      risk: destructive
      reason: discards uncommitted edits
      hint: leave --force out, or git stash first
      safer: git switch feature
      stops: ["git checkout -f", "git switch --discard-changes feature"]
    - id: git.abort
      verb: discard
      risk: destructive
      reason: discards the edits made since a rebase stopped
      hint: copy them first, as with git diff > edits.patch
      safer: git diff > edits.patch
      passes: ["git rebase --abort", "git merge --abort"]
    - id: git.clean
      verb: delete
      risk: destructive
      reason: deletes untracked files
      hint: git clean -n lists them, and git stash -u keeps them
      safer: git stash -u
      stops: ["git clean -f", "git clean -fX data", "git -c clean.requireForce=no clean"]
      passes: ["git clean -fdx dist node_modules", "git clean -f src", "git clean -dx", "git clean -fn"]
    - id: git.rm
      verb: delete
      risk: destructive
      reason: deletes tracked files
      hint: git rm --cached leaves the files where they are
      safer: git rm --cached README.md
      stops: ["git rm -rf src", "git rm README.md"]
      passes: ["git rm -rn src"]
    - id: git.worktree-remove
      verb: discard
      risk: destructive
      reason: deletes a worktree with its uncommitted work
      hint: commit or stash there first
      safer: git worktree list
      stops: ["git worktree remove --force review"]
    - id: git.submodule-force
      verb: discard
      risk: destructive
      reason: discards uncommitted work in submodules
      hint: leave --force out
      safer: git submodule update --init
      stops: ["git submodule deinit -f lib"]

    - id: git.stash-drop
      verb: discard
      risk: destructive
      reason: drops stashed work
      hint: git stash pop applies a stash before it drops it
      safer: git stash pop
      stops: ["git stash drop", "git stash clear", "git update-ref -d refs/stash"]
    - id: git.branch-delete
      verb: discard
      risk: destructive
      reason: deletes a branch even if it is not merged
      hint: git branch -d refuses to lose commits
      safer: git branch -d feature
      stops: ["git branch --delete --force feature", "git branch -D unheard-of"]
    - id: git.branch-reset
      verb: discard
      risk: destructive
      reason: points an existing branch at another commit
      hint: choose a new name
      safer: git switch -c feature-2
      stops: ["git branch -f feature main", "git checkout -B feature", "git branch -M main feature"]
      passes: ["git checkout -B fresh", "git branch -M main", "git branch -M trunk"]
    - id: git.tag-delete
      verb: discard
      risk: destructive
      reason: deletes or moves a tag
      hint: make a new tag instead
      safer: git tag v1.0.1
      stops: ["git tag -d v1.0.0"]
      passes: ["git tag -f nightly"]
    - id: git.update-ref
      verb: discard
      risk: destructive
      reason: deletes or moves refs
      hint: git branch and git tag check first what would be lost
      safer: git branch -d feature
      stops: ["git update-ref refs/heads/feature main", "git update-ref --stdin"]
      passes: ["git update-ref refs/heads/main feature"]
    - id: git.remote-remove
      verb: discard
      risk: destructive
      reason: forgets a remote and its branches
      hint: git remote set-url changes where it points
      safer: git remote set-url origin https://example.com/shop.git
      stops: ["git remote remove upstream"]
      passes: ["git remote add trial ../trial && git remote rm trial"]
    - id: git.fetch-force
      verb: discard
      risk: destructive
      decision: ask
      reason: replaces local branches or tags with the remote's
      hint: fetch without a destination, then compare
      safer: git fetch origin feature
      stops: ["git fetch origin +feature:feature", "git fetch -p origin 'refs/heads/*:refs/heads/*'"]
      passes: ["git fetch origin +pull/7/head:review", "git fetch --all --prune"]
    - id: git.notes-remove
      verb: discard
      risk: destructive
      decision: ask
      reason: removes notes from commits
      hint: git notes append adds to a note
      safer: git notes append -m Superseded
      stops: ["git notes remove HEAD"]
    - id: git.reflog-expire
      verb: discard
      risk: destructive
      decision: ask
      reason: forgets where branches were, which is how lost commits and stashes are found
      hint: git gc expires old entries by itself
      safer: git gc
      stops: ["git reflog expire --expire=now --all", "git reflog delete 'stash@{0}'"]
      passes: ["git reflog", "git reflog expire -n --all"]
    - id: git.prune
      verb: discard
      risk: destructive
      decision: ask
      reason: deletes unreachable commits for good
      hint: plain git gc keeps the last two weeks
      safer: git gc
      stops: ["git gc --prune=now", "git prune", "git -c gc.pruneExpire=now gc", "git repack -ad"]
      passes: ["git repack -Ad", "git prune -n", "git gc --aggressive", "git remote prune origin"]
    - id: git.rewrite
      verb: discard
      risk: destructive
      decision: ask
      reason: rewrites the repository's history
      hint: do it in a clone under /tmp
      safer: git clone . /tmp/rewrite && git -C /tmp/rewrite filter-repo --path src
      stops: ["git filter-repo --path src", "git-filter-repo --force", "git lfs migrate import --everything"]
      passes: ["git filter-repo --analyze"]

    - id: git.push
      verb: push
      risk: outward
      decision: ask
      reason: sends commits to a remote
      hint: git push --dry-run shows what would be sent
      safer: git push --dry-run
      stops: ["git push", "git push -u origin main", "git push -o +force --force-if-includes"]
    - id: git.push-force
      verb: push
      risk: outward
      decision: ask
      reason: overwrites history on a remote, and with it any commits that only the remote has
      hint: git pull --rebase, then push without force
      safer: git pull --rebase
      stops:
        - git push origin main -f
        - git push --force-with-lease=main:abc123
        - git push origin +HEAD:main
        - git push --mirror
        - git -c remote.origin.push=+refs/heads/main push
    - id: git.push-delete
      verb: push
      risk: outward
      decision: ask
      reason: deletes branches or tags on a remote
      hint: look first with --dry-run
      safer: git push --dry-run origin :feature
      stops: ["git push origin :feature", "git push -d origin v1", "git push --prune origin 'refs/heads/*'"]
    - id: git.send
      verb: send
      risk: outward
      decision: ask
      reason: sends commits or files to another host
      hint: look first with --dry-run
      safer: git send-email --dry-run HEAD~1
      stops: ["git send-email HEAD~1", "git subtree push -P docs origin pages", "git svn dcommit"]
      passes: ["git lfs pull", "git subtree split -P docs"]

    - id: git.config
      verb: configure
      risk: destructive
      reason: stores a setting that can make a later git run code, outside the sandbox
      hint: git -c KEY=VALUE sets it for one command; a person can store it
      safer: git -c core.hooksPath=hooks commit -m Try
      stops:
        - git config core.hooksPath hooks
        - git config set --local core.fsmonitor ./watch
        - git config alias.up '!./up'
        - git config -f .git/config include.path ../more
      passes: ["git config user.name Kim", "git config core.hooksPath", "git config alias.st status"]
    - id: git.ext-transport
      verb: run
      risk: destructive
      decision: ask
      reason: runs a command that is written as a URL
      hint: run the command itself
      safer: git fetch origin
      stops: ["git fetch 'ext::sh -c ./fetch'"]
    - id: git.unknown
      verb: run
      risk: destructive
      reason: runs a git subcommand that corral cannot identify
      hint: spell the subcommand out
      safer: git status
      stops: ["git -c help.autocorrect=immediate rset --hard", "git $(cat next)"]

- rules:
    - id: git.bfg
      when: bfg
      verb: discard
      risk: destructive
      reason: rewrites the repository's history
      hint: do it in a clone under /tmp
      safer: git clone --mirror . /tmp/rewrite.git
      stops: ["bfg --delete-files id_rsa"]

# Other version control systems. corral does not look into their repositories, so these always ask.
- options: ["--repository=", "--cwd=", "--config="]
  harmless: ["hg -n|--dry-run", "hg purge|clean -p|--print"]
  rules:
    - id: vcs.discard
      when:
        - hg revert --no-backup|-C
        - hg update|up|checkout|co -C|--clean
        - hg purge|clean|strip|rollback
        - svn revert
        - svn cleanup --remove-unversioned|--remove-ignored
        - jj util gc
      verb: discard
      risk: destructive
      reason: discards edits, untracked files or history
      hint: save the edits first, as with hg diff or svn diff
      safer: hg diff > edits.patch
      stops: ["hg update -C", "hg purge", "svn revert -R ."]
      passes: ["hg revert --all", "hg purge --print", "svn status"]
    - id: vcs.push
      when: ["hg push", "svn commit|ci|import", "jj git push !--dry-run"]
      verb: push
      risk: outward
      reason: sends commits to a remote
      hint: look first at what would be sent
      safer: hg outgoing
      stops: ["hg push", "svn commit -m Fix", "jj git push"]
