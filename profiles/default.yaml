# The workspace is writable, the rest is read-only, and secrets are hidden.
# A destructive verb passes only where nothing of value is lost.
scope:
  allowed_paths: [.]
  denied_paths:
    - .git
    - infra
    - corral.yaml
    # Settings and hook scripts that an agent would run, unconfined, at its next start.
    - .claude/settings*.json
    - .claude/hooks
    - .claude/agents
    - .claude/commands
    - .claude/plugins
    - .claude/skills
    - .claude/workflows
    - .claude/scheduled_tasks.json
    - .agents/plugins
    - .mcp.json
    - .codex
    - .gemini
    - .cursor/cli.json
    - .cursor/hooks
    - .cursor/hooks.json
    - .cursor/mcp.json
    - .github/copilot
    - .github/hooks
    - .vscode/mcp.json
    # An editor runs its initializeCommand on the host.
    - .devcontainer
    - .devcontainer.json
    - .aider.conf.yml
    - .aider.model.settings.yml
  hidden_paths:
    # Keys and password stores
    - ~/.ssh
    - ~/.gnupg
    - ~/.password-store
    - ~/.local/share/keyrings
    - ~/.config/sops
    - ~/.config/op
    - ~/.vault-token
    - ~/.netrc
    - ~/.pgpass
    - ~/.my.cnf
    # Clouds and clusters
    - ~/.aws
    - ~/.azure
    - ~/.config/gcloud
    - ~/.config/doctl
    - ~/.config/rclone
    - ~/.oci
    - ~/.fly
    - ~/.kube
    - ~/.docker/config.json
    - ~/.config/containers/auth.json
    - ~/.config/helm/registry/config.json
    - ~/.terraform.d/credentials.tfrc.json
    - ~/.config/opentofu/credentials.tfrc.json
    - ~/.pulumi/credentials.json
    - ~/.config/hcloud
    - ~/.config/linode-cli
    - ~/.config/scw
    - ~/.config/openstack
    - ~/.config/argocd
    - ~/.vultr-cli.yaml
    - ~/.aliyun
    - ~/.bluemix/config.json
    - ~/.s3cfg
    - ~/.boto
    - ~/.mc/config.json
    - ~/.talos
    # Hosting and other services
    - ~/.railway/config.json
    - ~/.supabase/access-token
    - ~/.config/configstore/firebase-tools.json
    - ~/.config/firebase
    - ~/.local/share/com.vercel.cli
    - ~/.config/netlify/config.json
    - ~/.netlify/config.json
    - ~/.config/.wrangler/config
    - ~/.wrangler/config
    - ~/.render/cli.yaml
    - ~/.cf/config.json
    - ~/.convex/config.json
    - ~/.expo/state.json
    - ~/.modal.toml
    - ~/.clasprc.json
    - ~/.config/clever-cloud
    - ~/.config/planetscale
    - ~/.config/neonctl
    - ~/.config/neon
    - ~/.config/turso
    - ~/.config/atlascli
    - ~/.databrickscfg
    - ~/.snowflake
    - ~/.config/stripe
    - ~/.config/auth0
    - ~/.twilio-cli/config.json
    - ~/.sentryclirc
    - ~/.circleci/cli.yml
    - ~/.doppler
    - ~/.infisical
    # Forges and package registries
    - ~/.git-credentials
    - ~/.config/git/credentials
    - ~/.config/gh
    - ~/.config/glab-cli
    - ~/.npmrc
    - ~/.config/pnpm/auth.ini
    # The daemon's token would let a command run builds outside the sandbox.
    - ~/.gradle/daemon
    - ~/.gradle/gradle.properties
    - ~/.pypirc
    - ~/.cargo/credentials
    - ~/.cargo/credentials.toml
    - ~/.gem/credentials
    - ~/.local/share/gem/credentials
    - ~/.cache/huggingface/token
    - ~/.cache/huggingface/stored_tokens
    - ~/.kaggle
    # Agents' logins
    - ~/.claude/.credentials.json
    - ~/.claude/backups
    - ~/.claude.json
    - ~/.claude.json.backup*
    - ~/.codex/auth.json
    - ~/.codex/.credentials.json
    - ~/.gemini/.env
    - ~/.gemini/oauth_creds.json
    - ~/.gemini/gemini-credentials.json
    - ~/.gemini/mcp-oauth-tokens*.json
    - ~/.aider/oauth-keys.env
    - ~/.copilot/config.json
    - ~/.config/github-copilot
    # Browsers' cookies, and shell histories
    - ~/.mozilla
    - ~/.config/google-chrome
    - ~/.config/chromium
    - ~/.bash_history
    - ~/.zsh_history
    # Readable by root, which needs no capability for its own files.
    - /etc/shadow
    - /etc/shadow-
    - /etc/gshadow
    - /etc/gshadow-
    - /etc/ssh/ssh_host_*_key
    - /etc/ssl/private
  hidden_env:
    - "*TOKEN"
    - "*TOKEN_*"
    - "*SECRET*"
    - "*PASSWORD*"
    - "*PASSWD*"
    - "*PASSPHRASE*"
    - "*CREDENTIAL*"
    - "*APIKEY*"
    - "*_KEY"
    - "*_KEY_ID"
    - "*_API_KEY_*"
    - "*_PASS"
    - "*_PAT"
    - "*_PWD"
    - "*_AUTH"
    - "*_AUTH_CONFIG"
    - SSH_AUTH_SOCK
network: host
