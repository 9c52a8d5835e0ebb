# Programs that run another. `options` must list every option that takes a value. The code looks for some
# by a common name, which is given here as one more spelling: --chdir, --command, --exec, --shell.

# Shells

- programs: [sh, bash, rbash, dash, ash, hush, zsh, ksh, ksh93, mksh, oksh, posh, yash, fish, csh, tcsh, bash-*]
  code: wrappers.shells.shell
  passes: ["bash -n -c 'rm -r src'", "echo 'ls src' | sh", "sh -c 'rm -r \"$1\"' sh build"]
- programs: [at, batch]
  code: wrappers.shells.later
- programs: [tmux]
  code: wrappers.terminals.tmux
- programs: [screen]
  code: wrappers.terminals.screen
- programs: [vi, vim, nvim, view, ex]
  code: wrappers.terminals.vim

# Commands inside another language, or in an option

- programs: [sed, gsed]
  code: wrappers.embedded.sed
  passes: ["sed -n 's/e/w/p; /e rm/d' notes.txt", "sed '1e date' notes.txt"]
- programs: [tar, gtar]
  code: wrappers.embedded.tar
- programs: [gdb, lldb, gdb-multiarch]
  code: wrappers.embedded.debugger
- programs: [make, gmake]
  code: wrappers.embedded.make
  passes: ["printf 'all:\\n\\trm -r build\\n' | make -f -", make rm src]
- programs: [split]
  code: wrappers.option_text
  options: --filter|--command=
- programs: [man]
  code: wrappers.option_text
  options: -P|--pager|-H|--html|--command=
  passes: [man git push, man rm src]
- programs: [java]
  code: wrappers.runners.java

# To these, the name of a program is only text. Any other unlisted program may be a wrapper.

- programs:
    [echo, printf, which, whereis, whatis, apropos, type, hash, help, info, tldr, cheat, test, "[", ":", "true", "false",
     ls, stat, file, diff, cmp, du, tree, code, open, xdg-open, tsc,
     wc, basename, dirname, ag, ack, egrep, fgrep, zgrep, pgrep, pidof, ps, logger, notify-send, say,
     wall, cowsay, figlet, "yes", expr, jq, history, locate, compgen, complete, just, task, ninja, pytest, apt, apt-get,
     last, lastb, explainshell, getent, id,
     apt-cache, dpkg, dnf, yum, apk, pacman, brew, pip, pip3, claude, codex, gemini, llm]
  passes: [echo git push -f, which rm src, tldr git push, pytest -k rm tests]

# Privileges

- programs: [sudo, sudo-rs]
  code: wrappers.system.sudo
  options: >-
    -u|--user= -g|--group= -C|--close-from= -D|--chdir= -h|--host= -p|--prompt= -R|--chroot= -r|--role= -t|--type=
    -T|--command-timeout= -U|--other-user= -s|--shell -i|--login -l|--list -e|--edit -E --preserve-env=? -H -n -S -b -k -A -P
  harmless: ["$0 -l", "$0 -e"]
  passes: ["sudo -l rm -r src"]
- programs: [doas]
  code: wrappers.system.sudo
  options: -u= -a= -C= -s|--shell -n
- programs: [su, runuser]
  code: wrappers.system.su
  options: -c|--command|--session-command= -s|--shell= -u|--user= -g|--group= -G|--supp-group= -w= -l|--login
- programs: [sg]
  code: wrappers.system.sg
- programs: [pkexec, run0, please]
  code: wrappers.prefix
  options: -u|--user= -g|--group= -D|--chdir= --setenv= --unit= --property= --nice= -t=
- programs: [setpriv]
  code: wrappers.prefix
  options: >-
    --reuid= --regid= --ruid= --euid= --rgid= --egid= --groups= --inh-caps= --ambient-caps= --bounding-set=
    --securebits= --pdeathsig= --selinux-label= --apparmor-profile= --landlock-access= --landlock-rule=
- programs: [gosu, su-exec, setuidgid, envdir, faketime, setlock, with-lock-ex, lckdo, datefudge]
  code: wrappers.after_operand

# Environment

- programs: [env, genv]
  code: wrappers.system.env
  options: -i|--ignore-environment -u|--unset= -C|--chdir= -S|--split-string= -a|--argv0= -P= -0 -v
- programs: [cross-env, cross-env-shell]
  code: wrappers.runners.cross_env
- programs: [chroot]
  code: wrappers.system.chroot
  options: --userspec= --groups= --skip-chdir
- programs: [bwrap]
  code: wrappers.system.bwrap
- programs: [unshare]
  code: wrappers.prefix
  options: -R|--root= -w|--wd|--chdir= -S|--setuid= -G|--setgid= --propagation= --setgroups= --map-user= --map-group= --map-users= --map-groups=
- programs: [nsenter]
  code: wrappers.prefix
  options: -t|--target= -S|--setuid= -G|--setgid= -W|--wdns|--chdir= -m=? -u=? -i=? -n=? -p=? -U=? -C=? -r=? -w=?
- programs: [proot, fakeroot, fakechroot, firejail]
  code: wrappers.prefix
  options: -r= -R= -S= -b= -m= -q= -w|--chdir= -i= -s= -l= -k=
- programs: [systemd-run, systemd-inhibit, systemd-cat]
  code: wrappers.prefix
  options: >-
    -u|--unit= -p|--property= -E|--setenv= -M|--machine= -H|--host= --description= --slice= --uid= --gid= --nice=
    --working-directory|--chdir= --on-active= --on-calendar= --what= --who= --why= --mode= --identifier=
- programs: [xvfb-run]
  code: wrappers.prefix
  options: -e|--error-file= -f|--auth-file= -n|--server-num= -p|--xauth-protocol= -s|--server-args= -w|--wait=
- programs: [sshpass]
  code: wrappers.prefix
  options: -p= -f= -d= -P=
- programs: [ssh-agent]
  code: wrappers.prefix
  options: -a= -E= -O= -P= -t=
- programs: [busybox, toybox, coreutils, shx]
  code: wrappers.system.applet
- programs: [command]
  code: wrappers.prefix
  options: -v -V -p
  harmless: ["$0 -v", "$0 -V"]
- programs: [exec]
  code: wrappers.prefix
  options: -a=
- programs:
    [nohup, setsid, unbuffer, nocache, eatmydata, chronic, ifne, builtin, noglob, caffeinate, torsocks, torify, tsocks,
     proxychains, proxychains4, dbus-run-session, dbus-launch, linux32, linux64, run-one, rlwrap, valgrind, catchsegv,
     tini, dumb-init, daemonize, corepack, spring, wsl, ld.so, ld-linux*, ld-musl*]
  code: wrappers.prefix
  options: --library-path= --preload= --argv0= --config-file=

# Time, priority and locks

- programs: [timeout, gtimeout]
  code: wrappers.after_operand
  options: -k|--kill-after= -s|--signal= -v|--verbose -f|--foreground -p|--preserve-status
- programs: [time, gtime]
  code: wrappers.reporting
  options: -f|--format= -o|--output= -a|--append -p|--portability -v|--verbose -q|--quiet
- programs: [nice]
  code: wrappers.prefix
  options: -n|--adjustment=
- programs: [ionice]
  code: wrappers.prefix
  options: -c|--class= -n|--classdata= -p|--pid= -P|--pgid= -u|--uid= -t|--ignore
- programs: [stdbuf]
  code: wrappers.prefix
  options: -i|--input= -o|--output= -e|--error=
- programs: [chrt, setarch]
  code: wrappers.system.scheduling
  options: -T|--sched-runtime= -P|--sched-period= -D|--sched-deadline=
- programs: [taskset]
  code: wrappers.after_operand
  options: -c|--cpu-list -a|--all-tasks
- programs: [numactl, prlimit, cpulimit, choom, cgexec, trickle, retry]
  code: wrappers.prefix
- programs: [flock]
  code: wrappers.system.flock
  options: -w|--wait|--timeout= -E|--conflict-exit-code= -c|--command= -n|--nonblock -x -s -o -u -F
- programs: [watch]
  code: wrappers.joined
  options: -n|--interval= -q|--equexit= -d|--differences=? -x|--exec
- programs: [entr]
  code: wrappers.prefix
  options: -s|--shell
- programs: [watchexec]
  code: wrappers.joined
  options: -w|--watch= -e|--exts= -f|--filter= -i|--ignore= -s|--signal= -d|--debounce= --shell= -n|--exec
- programs: [hyperfine]
  code: wrappers.each_operand
  options: >-
    -p|--prepare|-s|--setup|-c|--cleanup|-C|--conclude|--command= -w|--warmup= -r|--runs= -m= -M= -n|--command-name=
    -S|--shell= --export-json= --export-csv= --export-markdown=
- programs: [concurrently]
  code: wrappers.each_operand
  options: -n|--names= -p|--prefix= -c|--prefix-colors= -s|--success= -m|--max-processes=
- programs: [script]
  code: wrappers.recording
  options: -c|--command= -a|--append -O|-B|--log-io|--log-out= -I|--log-in= -T|--log-timing= -E|--echo= -m= -o=
- programs: [nodemon]
  code: wrappers.option_text
  options: -x|--exec|--command=
- programs: [nix-shell]
  code: wrappers.option_text
  options: --run|--command=
- programs: [strace, ltrace]
  code: wrappers.reporting
  options: -e= -o|--output= -A|--output-append-mode|--append -p= -s= -u= -E= -a= -b= -I= -O= -P= -S= -X= -f -c -t -T -y -v -q

# Many commands at once

- programs: [xargs, gxargs]
  code: wrappers.batches.xargs
  options: >-
    -0|--null -a|--arg-file= -d|--delimiter= -E= -e|--eof=? -I= -i|--replace=? -J= -L|--max-lines= -l=? -n|--max-args=
    -P|--max-procs= -s|--max-chars= --process-slot-var= -r|--no-run-if-empty -t|--verbose -p -x -o
  passes: ["echo build dist | xargs rm -r", "find . -name '*.pyc' -print0 | xargs -0 rm"]
- programs: [parallel]
  code: wrappers.batches.parallel
  options: >-
    -0|--null -a|--arg-file= -j|--jobs|-P|--max-procs= -I= -n|--max-args= -N= -L= -S|--sshlogin= -q|--quote -C|--colsep=
    --workdir|--wd= --joblog= --results= --timeout= --delay= --halt= --retries= --tagstring= --tmpdir= --env= --block=
    --load= --memfree= --header= -d|--delimiter= --pipe --dry-run|--dryrun
  harmless: ["$0 --dry-run"]
  passes: ["parallel rm -r ::: build dist"]

# Package runners

- programs: [uv, uvx]
  code: wrappers.runners.runner
  options: >-
    --with|-w= --with-editable= --with-requirements= --from= -p|--python= --project= --directory|--chdir= --package=
    --extra= --group= --only-group= --no-group= --env-file= --index= --index-url= --cache-dir= --config-file= -m|--module
- programs: [npm, npx]
  code: wrappers.runners.runner
  options: -p|--package= -c|--call= -w|--workspace= --prefix= --registry= --cache= --loglevel= -y|--yes --no
- programs: [pnpm, pnpx, yarn, bun, bunx]
  code: wrappers.runners.runner
  options: -p|--package= -C|--dir|--cwd|--chdir= -F|--filter= -c|--shell-mode
- programs: [poetry, pipenv, pdm, hatch, rye, pixi, pipx]
  code: wrappers.runners.runner
  options: -C|--directory|--chdir= -P|-p|--project= -e|--env|--environment= --spec= --python= --manifest-path=
- programs: [conda, mamba, micromamba]
  code: wrappers.runners.runner
  options: -n|--name= -p|--prefix= -r|--root-prefix= --cwd|--chdir=
- programs: [coverage]
  code: wrappers.runners.runner
  options: -m|--module --source= --include= --omit= --rcfile= --data-file=
- programs: [perf, dotenv]
  code: wrappers.runners.runner
  options: -e= -o= -F= -r= -p= -f= -v=
- programs:
    [bundle, bundler, composer, direnv, rustup, nvm, rvm, rbenv, pyenv, nodenv, goenv, asdf, volta, fnm, stack, cabal,
     opam, devbox, foreman, honcho, carton]
  code: wrappers.runners.runner
  options: --gemfile= --node= --using= --switch= --service= --environment=
- programs: [op, aws-vault, chamber, dotenvx, mise, rtx, gdb, lldb, lerna]
  code: wrappers.after_dashes
- programs: [nix]
  code: wrappers.runners.nix

# Other machines

- programs: [ssh, autossh, dbclient]
  code: wrappers.remote.ssh
  passes: ["ssh db.example.com 'df -h; ls /srv'"]
- programs: [pssh, parallel-ssh, pdsh, clush]
  code: wrappers.remote.fleet
  options: -h|--hosts= -H|--host= -l|--user= -p|--par= -t|--timeout= -o|--outdir= -e|--errdir= -O= -x= -X= -w= -g= -f= -u= -R=
  passes: ["pssh -i -h hosts uptime"]
- programs: [gcloud, aws, fly, flyctl, vagrant, heroku, minikube]
  code: wrappers.remote.hosted
- programs: [lxc, incus, multipass]
  code: wrappers.remote.guest
- programs: [kubectl, oc]
  code: wrappers.remote.kubectl
- programs: [docker, podman, nerdctl, finch, docker-compose, podman-compose]
  code: wrappers.remote.docker
  passes:
    - docker run --rm alpine rm -r /var/cache/apk
    - docker run --rm -v "$PWD:/app" -w /app node rm -r node_modules
