# Programs that act on a remote account or cluster. What no rule of another file is about asks here, unless
# its verb reads (accounts.py lists those) or it is among the `safe` patterns.

- rules:
    - id: account.delete
      verb: destroy
      risk: destructive
      decision: ask
      reason: deletes something in a remote account
      hint: List what is there, and tell the person what should go.
      safer: kamal accessory details db
      stops: [kamal accessory remove db, doctl compute droplet d web -f, npm team destroy shop:dev]
    - id: account.change
      verb: send
      risk: outward
      decision: ask
      reason: acts on a remote account, and is not among the commands known only to read
      hint: Read the current state, and tell the person what should change.
      safer: fly status
      stops: [fly machine cordon 42, railway scale eu=0, vercel some-new-verb, fly apps "$ACTION" shop]

# Hosting

- account: heroku
  options: -a|--app= -r|--remote= -c|--command= -f|--file=
  style: verb-first
  carries: {remote: $0 ps:exec|dyno:exec, redis: $0 redis:cli ... $, sql: $0 data:pg:psql ... $}
  safe:
    - $0 access|accounts|addons|apps|authorizations|autocomplete|buildpacks|certs|ci|clients|commands|config|domains|
      drains|features|keys|labs|maintenance|members|notifications|orgs|pg|pipelines|plugins|ps|redis|regions|releases|
      sessions|spaces|stack|teams|telemetry|update|webhooks|which|psql|local|local:*|git:*|plugins:*|accounts:*
    - $0 addons:plans|addons:services|apps:errors|apps:favorites|apps:stacks|auth:token|auth:2fa|buildpacks:versions|
      certs:auto|ci:config|ci:last|container:pull|container:run|ps:copy|ps:forward|ps:socks|releases:output|
      redis:credentials|spaces:hosts|spaces:peerings|spaces:ps|spaces:topology|webhooks:deliveries
    - $0 pg:backups|pg:credentials|pg:maintenance|pg:settings|pg:links|ps:scale|scale|ps:type $
    - $0 pg:backups:url|pg:backups:schedules|pg:bloat|pg:blocking|pg:credentials:url|pg:diagnose|pg:locks|pg:outliers|
      pg:ps|pg:psql|pg:pull|pg:vacuum-stats|pg:cache-hit|pg:calls|pg:extensions|pg:*-size|pg:index-usage|pg:records-rank|
      pg:long-running-queries|pg:seq-scans|pg:unused-indexes|pg:user-connections|pg:upgrade:dryrun|spaces:vpn:connections

- account: fly|flyctl
  options: -a|--app= -c|--config= -t|--access-token|--target= -o|--org= -r|--region= -d|--database= -C|--command= -u= -p=
  carries:
    remote: [$0 console, $0 machine|machines|m exec *]
    sql: $0 postgres|pg|mpg connect ... $
    redis: $0 redis connect ... $
  safe:
    - $0 agent|curl|dig|platform|proxy|releases|settings|jobs
    - $0 apps|app releases|errors
    - $0 auth token|docker
    - $0 config env|save|display
    - $0 version update|upgrade
    - $0 deploy --build-only !--push
    - $0 ips private
    - $0 mpg|redis proxy|plans
    - $0 ssh console
    # Concourse's command line has the same name.
    - $0 builds|pipelines|targets|teams|workers|containers|resources|userinfo $

- account: vercel|vc
  options: -t|--token= -S|--scope= --cwd= -A|--local-config= -Q|--global-config= -X|--method= -d|--data= -e=
  carries: {local: $0 env run}
  safe:
    - $0 build|dev|develop|init|link|pull|switch|telemetry|bisect|httpstat|activity|contract|upgrade|mcp
    - $0 env|microfrontends|mf pull
    - $0 teams|team switch
    - $0 domains price
    - $0 integration balance|discover|guide
    - $0 alias|certs|domains|env|project|projects|teams|target|dns|alerts|changelog|firewall|pricing $
    - $0 teams|project members $
    - $0 api|curl !-X !-d !-f !-F !--field !--raw-field !--input !--request
    - $0 api -X=GET|get

- account: netlify|ntl
  options: --auth= --filter= --site= --context= -d|--data=
  carries: {local: $0 dev:exec}
  safe:
    - $0 build|clone|dev|develop|link|unlink|serve|switch|recipes|telemetry:*|completion:*|logs:*|open:*|status:*
    - $0 functions:create|functions:build|functions:serve|functions:invoke|function:build|function:serve|function:invoke
    - $0 api $

- account: railway
  options: -s|--service= -e|--environment= -p|--project= --set= -f|--file=
  carries:
    local: $0 run|local
    remote: $0 ssh
    graphql: $0 api
    # Which client it starts depends on the service.
    sql: $0 connect ... $
    redis: $0 connect ... $
    mongo: $0 connect ... $
  safe:
    - $0 dev|develop|link|unlink|shell|upgrade|autoupdate|telemetry|starship
    - $0 environment|env|service|project link
    - $0 environment|env|service $
    - $0 environment|env config|production|staging|development
    - $0 variable|variables|vars|var $ !--set !--set-from-stdin
    - $0 config pull

- account: wrangler
  options: -c|--config= -e|--env= --cwd= --name= --binding= --namespace-id= --command= --file=
  safe:
    - $0 dev|init|generate|types|telemetry|build|setup|complete
    - $0 auth token
    - $0 check startup
    - $0 pages dev|functions
    - $0 d1 execute|export|insights
    - $0 d1 migrations create
    - $0 d1 migrations apply !--remote
    - $0 containers build !--push !-p
    - $0 ai models
    - $0 deployments $

- account: firebase
  options: -P|--project= --token= -c|--config= --only= --account= --import=
  style: verb-first
  carries: {local: $0 emulators:exec}
  safe: $0 init|serve|use|target|target:*|emulators:*|setup:*|experiments:*|login:*|functions:shell|apps:sdkconfig|
    auth:export|database:profile|firestore:indexes|firestore:locations|*:secrets:access|ext|ext:export|
    dataconnect:sdk:generate|dataconnect:compile|mcp

- account: supabase
  options: --workdir= --project-ref= --db-url= -o|--output= -f|--file= -p|--password= --profile= -s|--schema=
  carries: {sql: $0 db query}
  safe:
    - $0 init|start|stop|link|unlink|gen|services|test|telemetry
    - $0 db dump|pull|start|test|advisors
    - $0 db remote changes
    - $0 migration|migrations|functions new|serve|fetch
    - $0 migration|migrations up|squash !--linked !--db-url
    - $0 seed !--linked
    - $0 projects api-keys
    - $0 storage cp ss://* !ss://* $

- account: convex
  safe: [$0 dev|codegen|data|export|function-spec|mcp|insights|update]
- account: modal
  options: -e|--env= --profile=
  carries: {remote: $0 container exec *}
  safe: [$0 setup|config|profile|token|changelog|bootstrap]
- account: shopify
  options: -s|--store= -t|--theme= --path= -e|--environment= -c|--config=
  safe:
    - $0 app|theme|hydrogen init|dev|build|generate|pull|package|function|codegen|setup|language-server|console|profile
    - $0 app config|env link|use|pull
    - $0 hydrogen link|unlink|debug
    - $0 hydrogen env pull
    - $0 theme metafields pull
    - $0 config|upgrade|commands
- account: eas
  options: -p|--platform= -e|--profile= --environment=
  style: verb-first
  carries: {local: $0 env:exec *}
  safe:
    - $0 config|diagnostics|analytics|build:configure|build:run|update:configure|env:pull|metadata:pull|fingerprint:*|
      observe:*|workflow:runs|account:audit
    - $0 build --local
- account: dokku
  style: verb-first
  carries: {remote: $0 run|run:detached *}
  safe: $0 url|urls|config|config:export|config:keys|ps:inspect|logs:failed
- account: cf
  style: verb-first
  carries: {remote: $0 ssh *}
  options: -c|--command= -i= -X= -d=
  safe: [$0 api|auth|target|t|app|a|org|space|service|env|e|marketplace|m|oauth-token|config|apps|services|routes|s|
         orgs|spaces|domains|stacks|buildpacks|tasks|plugins|service-key*|*-users|space-quota*|quota, $0 curl !-X !-d]
- account: clever
  options: -a|--alias= --app=
  safe: [$0 activity|applications|accesslogs|console|diag|link|unlink|profile|make-default, $0 addon|domain|env|drain|service $]
- account:
    - koyeb|deployctl|scalingo|upsun|northflank|qovery|aptible|convox|gigalixir|caprover|zeabur|terminus|appwrite|nhost|
      fastly|akamai|flarectl|cli53|clasp|contentful
    - render services|deploys|jobs|restart|postgres|keyvalue|kv|workflows|projects|environments
    - cloudflared tunnel create|delete|cleanup|route
    - ngrok api
    - deno deploy
    - sanity dataset|documents|deploy|undeploy|hook|users|cors|tokens|migration|graphql|backup
    - hasura metadata|migrate|seed|deploy
  safe:
    - $0 init|dev|pull|link|configure|profile|apps|ps|env|api-list|*[!s]s $
    - fastly config
    - nhost up|down|dev
    - fastly compute init|build|serve|pack
    - fastly profile
    - cli53|sanity|contentful|hasura ... export
    - clasp clone|pull
    - hasura migrate|seed create

# Hosted databases

- account: pscale|neonctl|neon|turso|upstash|xata|ccloud|ticloud|avn|astra|databricks|snow|fauna
  options: --org= --project-id= --profile= -o|--output= --format= -c|--command=
  carries:
    mysql: [pscale shell ... $, pscale sql * *]
    sql: render|neonctl|neon psql ... $
  safe:
    - $0 configure|init|dev|build|me|set-context|connection-string|cs
    - $0 auth token|env|profiles
    - neonctl|neon auth|env
    - neonctl|neon link !--project-name
    - neonctl|neon config init
    - $0 org switch
    - pscale connect|shell
    - pscale branch schema
    - pscale database|db dump
    - turso db shell|locations|export
    - snow sql|connection
    - databricks api get
    - databricks bundle init|generate|schema
    - databricks workspace export|export-dir
    - databricks current-user
- account:
    # Also the name of a migration tool, whose own subcommands are left out.
    - atlas accessLists|alerts|backups|clusters|cluster|dbusers|deployments|networking|organizations|projects|security|
      serverless|setup|teams|users
    - influx auth|bucket|org|secret|task|user|restore|apply|write|dashboards|stacks

# Clouds. aws, gcloud and az have their lists in clouds.yaml.

- account: doctl|hcloud|linode-cli|linode|lin|vultr-cli|scw|oci|ibmcloud|openstack|civo|exo|upctl|yc|aliyun|tccli|
    ovhcloud|ionosctl|stackit|runpodctl|vastai|aws-nuke|cloud-nuke
  options: -o|--output= --context= --format= --region= --profile= --os-cloud= --ssh-command|--command=
  carries: {remote: [doctl compute ssh *, hcloud server ssh *]}
  safe:
    - $0 ... kubeconfig save
    - doctl account|balance
    - doctl databases|db connection|backups
    - doctl apps|app|a propose
    - doctl registry docker-config|kubernetes-manifest
    - doctl compute droplet|d g|actions|backups|kernels|neighbors|snapshots
    - doctl compute * g
    - doctl invoice csv|pdf
    - doctl registry repository|repo|r lt|lm
    - doctl kubernetes|k8s options
    - hcloud server ip|screenshot
    - hcloud zone export-zonefile
    - hcloud api !-X !--method
    - vultr-cli account|regions $
    - vultr-cli|civo kubernetes|k3s config
    - ibmcloud ks cluster config
    - exo zone
    - ibmcloud regions|plugins $
    - ibmcloud * *s $
    - ibmcloud plugin
    - linode-cli|linode|lin linodes types|kernels
    - openstack token issue
    - openstack image save
- account:
    - gsutil|bq|s3cmd|s5cmd|azcopy|mcli|rclone
    # Also the name of Boost's build tool.
    - b2 bucket|file|key|replication|sync|*-bucket|*-file|*-key
  options: -o= --project_id= --location= --format= --config= --endpoint-url=
  safe:
    - $0 hash|stat|signurl|sign|presign|la|size|lsd|lsf|lsl|lsjson|listremotes|about|ncdu|*sum|cryptcheck|env|jobs|test
    - gsutil|s5cmd|s3cmd cp|rsync|sync
    - gsutil|rclone config|obscure|serve|mount
    - rclone copy|copyto|copyurl|mkdir|touch
    - azcopy copy|cp|sync
    - s3cmd get*|list*|cfinfo|cflist|multipart
    - b2 sync b2://* !b2://* $
    - b2 file url
    - mcli alias
- account:
    # Also the name of a file manager.
    - mc admin|anonymous|policy|ilm|retention|legalhold|version|replicate|encrypt|event|quota|tag|put|pipe|undo|mirror|cp
  safe: mc mirror|cp * .|./*|/*|~/* $
- account: govc
  safe: $0 about|env|*.info|*.ls|*.ip|*.download

# Forges and CI

- account: gh|glab|tea
  options: -R|--repo= --hostname= --codespace=
  carries: {remote: gh codespace|cs ssh}
  safe:
    - $0 alias|api|auth|config|extension|extensions|ext|copilot|attestation|at|status|check-update|duo|logins|licenses
    - $0 co|checkout|clone
    - $0 pr|prs|pulls|mr|issue|issues|repo|repos|release|releases|run|workflow|gist|label|labels|project|secret|variable|ci $
    - $0 pr|mr|pulls checkout|co|checks|approvers|issues
    - $0 issue develop --list|-l
    - $0 repo|gist clone|set-default|gitignore|license|contributors
    - $0 codespace|cs code|jupyter|ports
    - $0 release verify-asset
    - gh skill|skills install|add
    - glab ci|pipeline trace|artifact|config
    - glab job artifact
    - glab repo|project archive
    - glab repo remote add
    - glab variable export
    - glab stack !sync
- account:
    - circleci|bk|travis|drone|woodpecker-cli|tkn|argo|jenkins-cli|jenkins-cli.jar|jcli|jira|acli|linear|octopus|sentry-cli|cloudsmith
    - jf|jfrog rt|ds|rbd|rbp
  options: -s= -auth= -n|--namespace= -o|--output= --org= --project=
  safe:
    - $0 init|setup|me|who-am-i|console|diagnostic|configure|use|endpoint|token
    - circleci config|local|tests|update
    - circleci orb pack|process|source
    - circleci policy fetch
    - argo auth token
    - tkn * export
    - drone|woodpecker-cli exec|fmt|jsonnet|starlark
    - sentry-cli releases propose-version
    - sentry-cli sourcemaps inject|resolve
    - jf|jfrog rt s|dl
- account: gitlab-rake|gitlab-ctl|gitlab-backup
  safe: [$0 gitlab:*:check|gitlab:doctor:*|gitlab:backup:create|service-list, gitlab-backup create]

# Registries

- account:
    - npm|pnpm|yarn access|deprecate|undeprecate|dist-tag|dist-tags|owner|team
    - npm author|hook|org|profile|stage|star|unstar|token|trust
    - pod trunk
    - crane|gcrane|skopeo|regctl|oras|cosign|hf|huggingface-cli|wandb|kaggle
  options: --registry= --otp= --platform=
  safe:
    - npm|pnpm|yarn * --registry=*//localhost*|*//127.0.0.1*
    - npm|pnpm|yarn dist-tag|dist-tags $
    - pod trunk me
    - crane|gcrane auth|blob|catalog|config|digest|export|manifest|pull
    - oras pull|discover|resolve
    - oras manifest|blob fetch|fetch-config
    - skopeo copy|sync|manifest-digest|standalone-*
    - regctl registry
    - regctl image|manifest digest|manifest|export|config
    - oras repo tags
    - cosign verify-*|generate-key-pair|public-key|triangulate|initialize|save|env
    - hf|huggingface-cli cache|env|scan-cache|delete-cache|lfs-*
    - hf auth switch|token
    - hf|huggingface-cli jobs ps|hardware
    - wandb init|offline|online|enabled|disabled|pull
    - kaggle config
    - kaggle * files|init|output|pull|leaderboard|submissions|metadata

# Identity and secrets

- account: auth0|okta|okta-cli|kcadm.sh|ory|tctl|boundary|ipa|samba-tool|m365|sf|sfdx|akeyless|conjur|bws|lpass|credstash|berglas
  options: --tenant= -o|--target-org= --format=
  carries: {local: bws run}
  safe:
    - $0 config|configure|init|authenticate|connect|alias|plugins
    - okta apps $
    - auth0 tenants use
    - auth0 test|quickstarts
    - auth0 api !-d !--data !post|put|patch|delete|POST|PUT|PATCH|DELETE
    - ipa *-find
    - sf|sfdx org display
    - sf|sfdx ... generate
    - berglas access
- account: vault|bao|consul|nomad
  options: -address= -namespace= -format= -field= -mount= -output-curl-string -task=
  style: single-dash
  harmless: $0 -output-curl-string
  carries: {remote: [nomad alloc exec *, nomad exec *]}
  safe:
    - $0 agent|monitor|members|path-help|catalog|keygen|debug|fmt|rtt|ui
    - vault|bao server|proxy
    - nomad init
    - $0 token capabilities
    - $0 policy fmt
    - $0 kv export
    - $0 ... snapshot save
    - $0 operator members|key-status|diagnose
    - $0 operator ... autopilot state
    - consul intention match
    - nomad job init|allocs|deployments
    - nomad alloc fs|checks
    - nomad server members
- account: op|bw|doppler|infisical|chamber
  options: -p|--project= -c|--config= --command= --vault= --account= --env= --session=
  carries: {local: doppler|infisical run}
  safe:
    - $0 run|exec|inject|setup|init|configure|export|env|me|unlock|lock|sync|generate|encode|scan|update|account|plugin
    - bw config
    - bw send list|get|template
    - doppler|infisical secrets|projects|configs|environments|activity $
    - doppler secrets substitute

# Queues, and what runs in clusters

- account: rabbitmqctl|rabbitmq-queues
  options: -p|--vhost= -n|--node= -t|--timeout=
  style: verb-first
  safe: $0 environment|await_*|export_definitions|node_health_check|authenticate_user
- account:
    - rabbitmqadmin|rpk|nats|nsc|pulsar-admin|confluent|rhoas|temporal|etcdctl|patronictl|ceph|rbd|rados|radosgw-admin|pd|
      kafkactl|kaf|mimirtool
    - celery control|call
    - prefect deploy|deployment|deployments|flow-run|work-pool|work-queue|block|variable|automation
    - airflow dags|tasks|connections|variables|users|pools|roles|backfill
  options: -A|--app= -s|--server= -n|--namespace= --endpoints= --address= -c= -V|--vhost= -H|--host=
  safe:
    - $0 context|profile|env|config $
    - nats sub|subscribe|context|ctx|rtt|cheat
    - nats server|stream|consumer report|subjects|state
    - rpk cluster metadata
    - pulsar-admin topics subscriptions|stats-*|peek-messages|partitioned-lookup
    - temporal operator cluster system
    - rpk topic consume
    - kafkactl|kaf consume|config|topics|groups
    - rpk profile|container|generate
    - confluent kafka topic consume
    - confluent ... use
    - confluent local
    - temporal server|env
    - temporal workflow result|stack|trace
    - etcdctl snapshot save
    - etcdctl endpoint
    - rabbitmqadmin export
    - ceph|rados ... df|dump|stat|lspools|versions
    - airflow dags|tasks test|state|render|next-execution|reserialize
    - airflow variables|connections|pools export
- account: kafka-acls*|kafka-configs*|kafka-topics*|kafka-consumer-groups*|kafka-reassign-partitions*|
    kafka-leader-election*|kafka-features*|kafka-streams-application-reset*|kafka-console-producer*
  style: options-only
  safe: [$0 --list|--describe|--version|--generate|--verify, $0 --reset-offsets !--execute]
- account: [kcat|kafkacat -P, nodetool]
  options: -h|--host= -p|--port= -u= -pw=
  style: options-only
  safe: [nodetool $, nodetool ring|*stats|*info|*histograms|get*|list*|describe*|status*|snapshot]

# Deployment

- account: kamal
  options: -d|--destination= -c|--config-file= -h|--hosts= -r|--roles= --version= -e|--env= -i -p -q -v --reuse
  carries: {remote: [$0 app|server exec, $0 accessory exec *]}
  safe: [$0 audit|config|init|secrets, $0 app containers|images, $0 app stale_containers !--stop !-s, $0 build dev|details]
- account: terraform|tofu|terragrunt|tflocal
  options: -chdir= -var= -var-file= --working-dir= --terragrunt-working-dir=
  style: [single-dash, verb-first]
  carries: {local: terragrunt exec}
  safe:
    - $0 init|fmt|output|providers|graph|console|test|modules|metadata|state|workspace|env
    - terraform stacks init|fmt|validate|list|providers-lock
    - terraform stacks * list|show|watch|fetch
    - terragrunt hcl|hclfmt|hclvalidate|render|render-json|dag|catalog|scaffold|graph-dependencies|validate-inputs|*-info
    - terragrunt run|run-all|stack plan|init|validate|output|show|fmt|providers|generate|clean|version
    - terragrunt stack run plan|init|validate|output
    - terragrunt run|run-all state|workspace list|show|pull|select
- account: pulumi|cdk|cdktf|sam|serverless|sls|sst|eb|zappa|chalice|amplify|azd|juju|atmos|waypoint
  options: -s|--stack= -C|--cwd= --profile= --region= --stage= --app= -c|--context|--command=
  carries: {local: [pulumi env run *, sst shell], remote: [eb ssh, juju ssh *, juju exec]}
  safe:
    - $0 new|synth|synthesize|build|local|context|configure|plugin|convert|about|use|pull|codegen|mock|notices|
      acknowledge|flags|metadata|provider|output|outputs|printenv|console|url|new-project|gen-policy|generate-*|traces|
      models|controllers|clouds|debug-log|switch|telemetry|drift|diagnose|vendor
    - cdk|cdktf|sam|sst|eb|zappa|azd init
    - serverless|sls|zappa|chalice|azd package
    - pulumi|serverless|sls|azd config
    - pulumi|sst install
    - azd auth|restore|template
    - zappa template
    - pulumi stack $
    - pulumi stack output|select|unselect|export|graph|init|new
    - pulumi package add|remove|gen-sdk|new
    - pulumi policy new|install|analyze
    - pulumi org set-default
    - pulumi|amplify|azd env select|checkout|get-values|new
    - azd env set
    - azd provision --preview
    - amplify add|update|upgrade
    - amplify * console
    - serverless|sls offline|create
    - serverless|sls invoke local
    - atmos terraform|helmfile init|output|generate|template
# These share their names with other programs, so only their own subcommands are listed.
- account:
    - cap * *:*
    - dep deploy|deploy:*|rollback|provision|run
    - copilot app|env|svc|job|pipeline|task|secret|storage
    - platform environment:*|project:*|backup:*|domain:*|variable:*
    - bolt command|script|task|plan|apply|file
    - func azure
    - swa deploy
    - mina|knife *
  safe: [cap -n|-T, cap * doctor:*, mina -s|--simulate, copilot svc|job|env package, knife cookbook metadata, bolt --noop]
- account: salt|salt-ssh|salt-run|salt-cloud
  safe:
    - $0 ... test.*|grains.item*|grains.get|grains.ls|pillar.item*|pillar.get|status.*|sys.*|state.show_*|disk.usage|
      *.status|*.version|*.list_*|manage.up|manage.down|jobs.lookup_jid|network.interfaces|network.ip_addrs

# Kubernetes

- account: kubectl|oc|kubecolor|microk8s.kubectl
  options: -n|--namespace= --context= --kubeconfig= --cluster= --user= -s|--server= --token= --as= --request-timeout= -v=
  style: verb-first
  safe:
    - $0 api-resources|api-versions|attach|cluster-info|config|cp|exec|rsh|kustomize|options|plugin|port-forward|proxy|
      krew|ctx|ns|neat|convert|kuberc|project|projects|process|extract|stern|view-*|who-can|access-matrix
    - $0 auth can-i|whoami
    - $0 rollout status|history
    - $0 argo rollouts get|list|status
    - $0 cnpg|cert-manager|minio|rabbitmq|kyverno|virt|directpv status|get|list|logs|report|info|version
    - oc adm top|inspect|must-gather|node-logs
- account: helm|helmfile
  options: -n|--namespace= --kube-context= --kubeconfig= -f|--file= -e|--environment= -l|--selector=
  style: verb-first
  safe:
    - $0 create|dependency|dependencies|dep|deps|env|fetch|hist|package|plugin|pull|registry|repo|repos|template|test|
      unittest|build|init|write-values|schema|cache
    - $0 secrets view|decrypt|encrypt|template|lint|diff
- account: argocd|flux|eksctl|kops|velero|talosctl|istioctl|kapp|skaffold|kn|virtctl|rancher|rosa|vcluster|clusterctl|ecs-cli|
    okteto|devspace
  options: -n|--namespace= --context= --kubeconfig= --server= --nodes= -a|--app=
  safe:
    # Some push what they build.
    - flux build
    - skaffold build --push=false
    - devspace build --skip-push
    - $0 context|ctx|config|render|analyze|trace|profile|generate|gen|schema|diagnose|fix|connect|
      disconnect|proxy-status|ps|proxy-config|pc|kubeconfig|dmesg|services|containers|envsubst|console|relogin
    - skaffold|devspace|okteto init
    - istioctl manifest generate
    - flux|kops export
    - flux pull|debug|plugin
    - argocd configure
    - argocd app manifests|resources
    - argocd appset generate
    - argocd account can-i|bcrypt
    - argocd admin export|initial-password|settings
    - argocd admin * generate-*|kubeconfig|shards
    - talosctl|rancher|vcluster *[!s]s|memory|time $
    - eksctl utils write-kubeconfig

# Other services

- account:
    - stripe|twilio|algolia|ldcli|newrelic|amtool|grafanactl|deck|apigeecli|splunk|mailgun|sendgrid|postmark|resend|
      dnscontrol|datadog-ci
    # Also the name of a DNS client.
    - dog monitor|downtime|dashboard|timeboard|screenboard|host|event|metric|tag
  options: --api-key= -p|--project-name|--profile= -o|--output=
  safe:
    - $0 config|profile|profiles|profiles:*|plugins:*|listen|samples|init|setup|file
    - stripe resources
    - stripe trigger|fixtures !--live
    - twilio *:fetch
    - deck ... dump
    - amtool check-config|template
    - amtool alert|silence $
    - grafanactl resources pull
    - dnscontrol fmt|print-ir|check-creds
# Less common programs, with no list of their own: the shared reading verbs pass, and the usual local work.
- account:
    - coolify|cloudron|lagoon|genezio|defang|nitric|ploi|tsuru|epinio|zcli|sky|anyscale|dstack|pspace|nebius|pvesh|maas|
      nova|cinder|glance|neutron|ossutil|coscmd|obsutil|gandi|headscale|hcp|tanzu|ocm|faas-cli|fission|wsk|nuctl
    - mongocli|ecctl|ybm|clickhousectl|rladmin|weaviate-cli|dbt-cloud|dagster-cloud|pachctl|pulsarctl|ably|svix|hookdeck
    - codefresh|teamcity|harness|fj|nexus3|pulp|package_cloud|fury
    - zitadel|workos|clerk|descope|stytch|onelogin|kcadm|kanidm|gam|mgc|sdm|keeper|passbolt|dcli|vlt
    - gcx|grr|lokitool|cortextool|dtctl|checkly|axiom|opsgenie|paddle|braintree|flagsmith|configcat|unleash
    - vela|kbcli|kluctl|werf|timoni|kargo|k0sctl|cmctl|spacectl|env0|tfx|terraspace|sceptre
    - kpt live
    - tk apply|delete|prune
    - astro deploy|deployment
    - gt submit
  options: -n|--namespace= -o|--output= --format= --profile= --context=
  # A plural on its own lists things.
  safe: [$0 init|new|dev|build|render|template|generate|fmt|test|listen|pull|config|configure|context|profile|switch,
         "$0 *[!s]s $"]

- account: grpcurl * *
  options: -d= -H= -rpc-header= -import-path= -proto= -protoset= -cacert= -cert= -key= -authority= -max-time= -format=
    -plaintext -insecure -v
  style: single-dash
  safe:
    - $0 localhost:*|127.0.0.1:*|0.0.0.0:*|:*
    - $0 list|describe
    - $0 * list|describe|*[./]Get*|*[./]List*|*[./]Describe*|*[./]Search*|*[./]Query*|*[./]Check|*[./]Watch*|*[./]Read*|
      *[./]BatchGet*|*[./]Lookup*|*[./]Find*|*[./]Ping|*[./]Health*|*[./]Status|*[./]Version
