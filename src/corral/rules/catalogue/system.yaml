# Processes, services, scheduled jobs, power, users, firewalls and system packages.

- rules:
    - id: program.unknown-subcommand
      verb: run
      risk: destructive
      decision: ask
      reason: runs a subcommand that cannot be told beforehand, of a program that has destructive ones
      hint: Write the subcommand out.
      safer: kubectl get "$(pick-kind)"
      stops: [kubectl "$(pick-verb)" namespace shop]

- programs: [kill, pkill, killall, killall5, skill, fuser, kill-port, fkill]
  code: programs.kill.effects
  rules:
    - id: process.kill-all
      verb: kill
      risk: destructive
      decision: ask
      reason: signals every process that it may
      hint: Name the one process, by its id.
      safer: pgrep -af server
      stops: [kill -TERM -1, kill -s KILL -- -1, /bin/kill -n 9 -1, killall5 -9]
      passes: [kill -l, kill -l 9, kill -0 -1]
    - id: process.kill
      verb: kill
      risk: destructive
      decision: ask
      reason: ends processes that may not have been started under corral
      hint: End only what you started, by its id; `server & pid=$!` keeps it.
      safer: sleep 60 & kill $!
      stops:
        - kill 1
        - pkill -9 -f postgres
        - killall -u deploy
        - fuser -k 5432/tcp
        - kill $(pgrep nginx)
        - lsof -ti :8080 | xargs kill
      passes:
        - kill -0 4242
        - sleep 60 & kill %1
        - sleep 60 & pid=$!; kill -9 "$pid"
        - trap 'kill $(jobs -p)' EXIT
        - pkill -0 nginx
        - fuser -v 8080/tcp

- options: -L= -S= -f= -t= -c=
  refine: programs.kill.unless_own_server
  rules:
    - id: process.sessions
      when:
        - tmux ... kill-ser*|kill-ses*|kill-w*|kill-p*|killw|killp
        - screen -X ... quit|kill
        - zellij kill-session|kill-all-sessions|delete-session|delete-all-sessions|k|ka|d|da
      verb: kill
      risk: destructive
      reason: ends terminal sessions, with all that runs in them
      hint: See what runs there first.
      safer: tmux list-panes -a
      stops: [tmux kill-session -t work, tmux -L other kill-server, screen -S work -X quit]
      passes: [tmux new-session -d -s work, tmux capture-pane -pt work, screen -ls]

- programs: [systemctl]
  options: -H|--host= -M|--machine= -t|--type= -p|--property= -s|--signal= -o|--output= -n|--lines= --dry-run
  style: abbreviated
  rules:
    - id: power.systemctl
      when: $0 poweroff|reboot|halt|kexec|soft-reboot|suspend|hibernate|hybrid-sleep|suspend-then-hibernate|
        sleep|rescue|emergency|isolate|exit|switch-root
      # Only these verbs honour --dry-run.
      unless: $0 poweroff|reboot|halt|kexec|suspend|hibernate|hybrid-sleep|rescue|emergency|exit --dry-run
      verb: kill
      risk: destructive
      reason: stops the machine, or most of what runs on it
      hint: Leave this to a person.
      safer: systemctl status
      stops: [systemctl reboot, systemctl isolate rescue.target]
      passes: [systemctl --dry-run poweroff]
    - id: service.systemd
      when: $0 stop|kill|restart|try-restart|condrestart|reload-or-restart|try-reload-or-restart|force-reload|
        disable|mask|freeze|clean|revert|set-default|preset-all
      verb: kill
      risk: destructive
      reason: stops or disables a service that others may depend on
      hint: Check its state, and tell the person what needs restarting.
      safer: systemctl status nginx
      stops: [systemctl --user stop app, systemctl disable --now ssh, systemctl -H web1 restart nginx]
      passes: [systemctl is-active nginx, systemctl list-units --state=failed, systemctl daemon-reload]

- options: -D|--pgdata=
  refine: programs.kill.unless_own_postgres
  rules:
    - id: service.stop
      when:
        - service|rc-service|invoke-rc.d * stop|restart|force-stop|force-reload
        - update-rc.d * disable|remove
        - rc-update del|delete
        - chkconfig * off
        - sv down|stop|kill|exit|shutdown|force-stop|force-shutdown|restart
        - launchctl unload|bootout|remove|stop|disable|kill|reboot
        - brew services stop|kill|restart
        - snap stop|disable|restart
        - supervisorctl stop|shutdown|restart|remove|reload|signal
        - pm2 kill|delete|del|unstartup|flush
        - pm2 stop all
        - monit stop|restart|quit
        - start-stop-daemon --stop|-K !--test
        - apachectl|apache2ctl|httpd ... stop|graceful-stop|restart
        - nginx -s ... stop|quit
        - caddy stop
        - pg_ctl ... stop|restart|kill
        - pg_ctlcluster ... stop|restart
        - loginctl terminate-*|kill-*
        - machinectl terminate|poweroff|kill|stop|remove
      verb: kill
      risk: destructive
      reason: stops or disables a service that others may depend on
      hint: Check its state, and tell the person what needs restarting.
      safer: service nginx status
      stops: [service mysql stop, pm2 delete all, supervisorctl -c s.conf stop web, nginx -s quit, pg_ctl -D db stop]
      passes: [pm2 logs, pm2 restart api, nginx -t, nginx -s reload, brew services list]

# To these, -h means halt and not help.
- options: -h
  rules:
    - id: power.off
      when:
        - shutdown|reboot|poweroff|halt ...
        - init|telinit 0|1|6|s|S
        - ipmitool ... power off|cycle|reset|soft
      unless: [shutdown -c|-k|--show, reboot|poweroff|halt -w|--wtmp-only]
      verb: kill
      risk: destructive
      reason: stops or restarts the machine
      hint: Leave this to a person.
      safer: uptime
      stops: [shutdown -h now, shutdown -h, reboot -f, init 0]
      passes: [shutdown -c, shutdown --help]

- programs: [crontab]
  options: -u= -l -r -e -i -T -V -n
  harmless: $0 -l|-T|-V|-n !-r
  rules:
    - id: cron.remove
      when: $0 -r
      verb: configure
      risk: destructive
      reason: deletes every scheduled job of the user
      hint: Save them first.
      safer: crontab -l > /tmp/crontab.txt
      stops: [crontab -r, crontab -u deploy -ir]
    - id: cron.replace
      when: $0 ...
      verb: configure
      risk: destructive
      reason: replaces the user's scheduled jobs, which run outside the sandbox
      hint: Write the jobs to a file, for a person to install.
      safer: crontab -l
      stops: [crontab jobs.txt, "echo '@daily backup' | crontab -"]

- rules:
    - id: cron.at
      when: [atrm *, at *, at -r|-d|-t]
      unless: at -l|-c|-V
      verb: configure
      risk: destructive
      reason: adds or removes a job that runs later, outside the sandbox
      hint: List the queue first.
      safer: atq
      stops: [atrm 4, echo make | at midnight]
    - id: system.logs
      when:
        - journalctl --vacuum-time|--vacuum-size|--vacuum-files
        - dmesg -C|-c|--clear|--read-clear
        - auditctl -D
        - auditctl -e 0
      verb: destroy
      risk: destructive
      reason: throws system logs or audit rules away
      hint: See how much room they take first.
      safer: journalctl --disk-usage
      stops: [journalctl --vacuum-time=1s, journalctl --vacuum-size 10M, dmesg -C]
      passes: [journalctl -u nginx -n 50, dmesg -T]
    - id: system.kernel
      when:
        - sysctl ... *=*
        - sysctl -p|--load|--system
        - rmmod|insmod *
        - modprobe -r|--remove !-n !--dry-run
        - setenforce 0|Permissive|permissive
        - aa-disable|aa-teardown|aa-complain ...
        - timedatectl set-time
        - date -s|--set
        - hwclock --set|-w|--systohc
      unless: date -I|-d
      verb: configure
      risk: destructive
      reason: changes the running kernel, its clock or its protections
      hint: Read the setting, and tell the person what it should be.
      safer: sysctl vm.swappiness
      stops: [sysctl -w kernel.randomize_va_space=0, rmmod e1000e, setenforce 0, date -s 2001-01-01]
      passes: [sysctl -a, date +%s, date -Iseconds, date -u -dyesterday]
    - id: user.delete
      when: [userdel|deluser|groupdel|delgroup *, homectl remove, gpasswd -d|--delete]
      verb: permissions
      risk: destructive
      reason: removes an account, a group or a membership
      hint: See what the account owns first.
      safer: id deploy
      stops: [userdel -rf deploy, deluser --remove-home deploy, groupdel docker]
    - id: user.change
      when:
        - usermod|groupmod|chage|gpasswd|chsh|useradd|adduser *
        - passwd|chpasswd|visudo|vipw|vigr|newusers ...
      unless: [passwd -S|--status, chage|chsh -l|--list, visudo -c|--check, useradd -D $]
      verb: permissions
      risk: destructive
      reason: changes who can log in, or with which rights
      hint: Tell the person which account needs what.
      safer: getent passwd deploy
      stops: [usermod -aG sudo guest, passwd -d root, "echo 'root:x' | chpasswd"]
      passes: [passwd -S deploy, visudo -c]
    - id: secrets.keys
      when:
        - gpg|gpg2 --delete-secret-keys|--delete-secret-key|--delete-secret-and-public-key !--dry-run
        - pass|gopass rm|remove|delete
        - security delete-*
        - secret-tool clear
        - certbot delete|revoke|unregister
      verb: destroy
      risk: destructive
      reason: deletes a private key, a certificate or a stored secret
      hint: List them first.
      safer: gpg --list-secret-keys
      stops: [gpg --batch --delete-secret-keys ABCD1234, pass rm -r work, certbot revoke --cert-name shop]

- programs: [iptables, ip6tables, iptables-nft, iptables-legacy, ip6tables-nft, ip6tables-legacy, ebtables, arptables]
  options: -t|--table= -F|--flush -X|--delete-chain -P|--policy -D|--delete -A|--append -I|--insert -R|--replace
    -j|--jump= -p|--protocol= -s|--source= -d|--destination= -i= -o= -m=
  style: abbreviated
  rules:
    - id: firewall.iptables
      when: $0 -F|-X|-P|-D|-A|-I|-R
      verb: permissions
      risk: destructive
      reason: changes the firewall, which can open the machine or lock everyone out
      hint: List the rules, and tell the person what should change.
      safer: iptables -S
      stops: [iptables -t nat -F, iptables --policy INPUT DROP, ip6tables --fl]
      passes: [iptables -nvL INPUT, iptables -C INPUT -j ACCEPT]

- harmless: [nft -c|--check, ufw --dry-run, "*-restore -t|--test", ifup|ifdown -n|--no-act]
  rules:
    - id: firewall.change
      when:
        - nft flush*|delete*|destroy*|add*|insert*|replace*
        - nft -f|--file
        - iptables-restore|ip6tables-restore ...
        - ufw disable|enable|reset|delete|default|allow|deny|reject|limit|insert|prepend|route
        - firewall-cmd --panic-on|--complete-reload|--set-default-zone|--set-target|--add-port|--add-service|
          --add-rich-rule|--add-source|--remove-port|--remove-service|--remove-rich-rule|--remove-source|
          --remove-interface|--delete-zone|--reset-to-defaults
        - pfctl -d|-F|-f !-n
        - ipset flush|destroy
      verb: permissions
      risk: destructive
      reason: changes the firewall, which can open the machine or lock everyone out
      hint: List the rules, and tell the person what should change.
      safer: ufw status verbose
      stops: [nft flush ruleset, ufw --force reset, firewall-cmd --permanent --remove-service=ssh]
      passes: [nft list ruleset, ufw --dry-run allow 22, firewall-cmd --list-all]
    - id: network.down
      when:
        - ip l|link set ... down
        - ip l|link|a|addr|address|r|ro|route|rule|netns del|delete|flush|replace|change
        - ifconfig * down
        - ifdown ...
        - route del|delete|flush
        - nmcli n*|r* ... off
        - nmcli c*|d* down|delete|disconnect
        - wg-quick|tailscale down|logout
      verb: configure
      risk: destructive
      reason: takes a network link, address or route away
      hint: Look at the network, and tell the person what should change.
      safer: ip -brief address
      stops: [ip link set dev eth0 down, ip route flush table main, nmcli networking off]
      passes: [ip route get 192.0.2.1, ip -4 addr show, nmcli device status]

- options: -o|--option= -c|--config-file= -t=
  harmless:
    - apt|apt-get|aptitude|apk -s|--simulate|--dry-run|--just-print|--no-act|--recon
    - dpkg --dry-run|--no-act|--simulate
    - dnf|yum --assumeno
    - rpm --test
    - pacman|yay|paru -p|--print
    - zypper -D|--dry-run
    - brew -n|--dry-run
    - conda|mamba|micromamba -d|--dry-run
    - nix-*|nix --dry-run
  rules:
    - id: package.remove
      when:
        - apt|apt-get|aptitude|nala remove|purge|autoremove|autopurge|auto-remove
        - dpkg -r|-P|--remove|--purge
        - dnf|dnf5|yum|microdnf|tdnf remove|erase|autoremove|rm
        - dnf|dnf5|yum group remove
        - dnf|dnf5|yum history undo|rollback
        - rpm -e|--erase
        - pacman|yay|paru -R|--remove
        - zypper remove|rm
        - apk del
        - emerge -C|--unmerge|--depclean !-p !--pretend
        - pkg|port|opkg delete|remove|uninstall|autoremove
        - snap remove
        - flatpak uninstall|remove
        - brew uninstall|remove|rm|autoremove
        - nix-env -e|--uninstall|--delete-generations
        - nix-collect-garbage -d|--delete-old|--delete-older-than
      verb: destroy
      risk: destructive
      reason: removes system packages, and with them what depends on them
      hint: Simulate it to see what would go.
      safer: apt-get -s remove nginx
      stops: [apt-get -y purge 'postgresql*', dnf remove -y httpd, pacman -Rns sudo, dpkg -P openssh-server]
      passes: [apt-get install -y jq, apt list --installed, rpm -qa, dpkg -l, pip uninstall -y requests]
    - id: package.environment
      when: [conda|mamba|micromamba env remove, conda|mamba|micromamba remove|uninstall --all]
      verb: destroy
      risk: destructive
      reason: deletes a whole environment, which other projects may use
      hint: Export it first.
      safer: conda env export -n work
      stops: [conda env remove -n work, conda remove -n work --all -y]
      passes: [conda remove numpy, conda clean --all]
