# Hosting platforms, and hosted databases and services.

- programs: [heroku]
  options: -a|--app= -r|--remote= -c|--confirm=
  rules:
    - id: heroku.destroy
      when:
        - $0 destroy|rollback|stop|kill|*:destroy|*:delete|*:remove|*:reset|*:unset|*:restore|*:rollback|*:clear|*:kill|
          *:killall|*:stop|*:detach|pg:copy|pg:push|maintenance:on
        - $0 scale|ps:scale ... *=0
      verb: destroy
      risk: destructive
      reason: destroys or takes down an app, its data or its settings
      hint: Look at the app first.
      safer: heroku apps:info -a shop
      stops: [heroku apps:destroy shop --confirm shop, heroku ps:scale web=0, heroku addons:destroy redis]
    - id: heroku.change
      when:
        - $0 create|restart|run|run:*|*:create|*:set|*:add|*:restart|*:promote|*:push|*:release|*:rename|
          *:transfer|*:upgrade|*:rotate|*:attach|maintenance:off
        - $0 scale|ps:scale *=*
      verb: send
      risk: outward
      reason: changes a live app, or runs a command in it
      hint: Tell the person what should change.
      safer: heroku ps -a shop
      stops: [heroku config:set MODE=live, heroku run rake db:migrate]
      passes: [heroku logs --tail -a shop, heroku pg:info, heroku releases]

- options: -a|--app= -c|--config= -e|--env= -t|--token= -S|--scope= -P|--project= --cwd= --only= --workdir=
    -X|--method= -A|--local-config= -Q|--global-config=
  harmless:
    - wrangler|supabase|firebase|convex --dry-run
    - hugo --dryRun
    - $0 --version $
    - wrangler --local
    - supabase db push --local
    - fly|flyctl deploy --build-only !--push
    - vercel|vc -v
    - $0 help
    - supabase migration|functions new
  rules:
    - id: hosting.destroy
      when:
        - fly|flyctl|vercel|vc|railway|render|koyeb|wrangler|supabase|pscale|neonctl|neon|turso|atlas|upstash|
          fastly|cf|databricks|modal|convex|confluent|rhoas ... destroy|delete|delete-*|remove|rm|terminate|purge
        - fly|flyctl scale count ... 0|*=0
        - fly|flyctl ips release
        - fly|flyctl postgres|pg detach|failover
        - vercel|vc blob del|delete-store|empty-store
        - wrangler d1 time-travel restore
        - netlify|ntl api delete*
        - fly|flyctl secrets unset
        - fly|flyctl machine|machines|m|apps stop|kill|suspend
        - railway down
        - netlify|ntl|firebase|dokku *:delete|*:bulkdelete|*:destroy|*:remove|*:unset|*:disable|*:uninstall
        - supabase db reset
        - supabase migration down|repair
        - supabase stop --no-backup
        - supabase secrets unset
        - neonctl|neon branches|branch reset|restore
        - convex import --replace|--replace-all
        - surge teardown
        - hf|huggingface-cli repo|repo-files ... delete
      verb: destroy
      risk: destructive
      reason: destroys a hosted app, database or setting
      hint: List what is there, and tell the person what should go.
      safer: fly apps list
      stops:
        - fly apps destroy shop -y
        - vercel rm shop --yes
        - wrangler r2 bucket delete files
        - firebase firestore:delete --all-collections
        - supabase db reset --linked
        - pscale branch delete shop main
        - turso db destroy shop
      passes: [wrangler kv key delete k --binding KV --local, supabase status, netlify sites:list]
    - id: hosting.deploy
      when:
        - fly|flyctl|vercel|vc|netlify|ntl|firebase|railway|wrangler|convex|modal|deployctl|fastly|eas|dokku
          deploy|redeploy|publish|launch|up|promote|rollback|submit
        - vercel|vc $
        - vercel|vc .|*/*|dist|out|public
        - vercel|vc api -X|--method=P*|p*|D*|d*
        - vercel|vc alias !ls|list
        - vercel|vc env|domains|dns add|update
        - fly|flyctl secrets set|import|deploy
        - fly|flyctl scale count|vm|memory
        - fly|flyctl apps|machine|machines|volumes|postgres create|restart|update|run
        - netlify|ntl|firebase *:set|*:update|*:push|*:import|*:create|*:deploy|*:clone
        - netlify|ntl api create*|update*|restore*|rollback*
        - railway variables|variable --set
        - railway variables|variable set
        - wrangler pages|versions|triggers deploy|publish|upload
        - wrangler ... put|bulk|create
        - wrangler d1 migrations apply --remote
        - supabase db|config push
        - supabase migration up --linked
        - supabase functions deploy
        - supabase secrets set
        - pscale deploy-request deploy
        - databricks bundle deploy|run
        - shopify theme|app push|publish|deploy|release
        - cf push
        - eas update
        - surge !list|whoami|login|logout|token
        - gh-pages ...
        - mkdocs gh-deploy
        - docusaurus|hexo|hugo deploy
      unless: [netlify|ntl functions:create, wrangler kv bulk get]
      verb: publish
      risk: outward
      reason: changes what a hosting platform serves
      hint: Build it here, and let a person or CI deploy it.
      safer: vercel build
      stops: [vercel --prod, netlify deploy --prod, npx wrangler deploy, fly deploy, firebase deploy --only hosting]
      passes: [wrangler deploy --dry-run, wrangler dev, vercel ls, vercel --version, "firebase emulators:start"]
    - id: hosting.service
      when:
        - algolia|circleci|gitlab-runner|buildkite|bk|ldcli|flipt|unleash|newrelic|dog|datadog-ci|pd|splunk|amtool|
          grafanactl|apigeecli|deck|auth0|okta|cli53|flarectl|temporal|prefect|dagster|airflow|mlflow|dbt-cloud ...
          delete|delete-*|destroy|purge|remove|reset|clean|clear|wipe|unregister|terminate|rrdelete|rrpurge|gc
        - deck gateway sync
        - dnscontrol push
        - octodns-sync --doit
        - nsupdate|ldapdelete|ldapmodify|ldapadd !-n !-V
        - jenkins-cli|jenkins-cli.jar ... delete-*|clear-queue|shutdown|restart
        - ceph osd|fs ... delete|rm|purge|destroy
        - rbd|rados rm|remove|purge|rmpool
      verb: destroy
      risk: destructive
      reason: deletes or replaces what a service holds, such as indexes, flags, alerts, jobs or DNS records
      hint: List what is there, and tell the person what should go.
      safer: airflow dags list
      stops: [algolia indices clear products, airflow db reset -y, ldcli flags delete --feature-flag-key new, nsupdate]
      passes: [circleci config validate, dnscontrol preview]
    - id: hosting.write
      when:
        - stripe post|delete
        - stripe * create|update|delete|cancel|capture|confirm|pay|void_invoice
        - twilio api:*:create|api:*:update|api:*:remove
        - sentry-cli releases new|delete|finalize
        - jira issue create|edit|delete|move|assign|comment
      verb: send
      risk: outward
      reason: writes to a hosted service
      hint: Read the current state, and tell the person what should change.
      safer: stripe customers list
      stops: [stripe refunds create --charge ch_1, stripe delete /v1/customers/cus_1]
