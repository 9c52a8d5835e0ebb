# The clouds' command lines. They are too large to list, so verbs decide: those that read pass,
# those that delete get their own rule, and every other verb asks.

- programs: [aws, awslocal]
  options: --profile= --region= --endpoint-url= --output= --query= --color= --ca-bundle= --cli-read-timeout=
    --cli-connect-timeout= --cli-binary-format= --include= --exclude= --acl= --content-type= --cache-control=
    --storage-class= --query-string|--sql|--statement|--command=
    --debug --no-cli-pager --no-paginate --no-verify-ssl --no-sign-request --recursive --delete
    --quiet --dryrun --dry-run --no-dry-run --force --no-progress --only-show-errors --no-cli-auto-prompt
  style: abbreviated
  refine: programs.hosts.unless_loopback
  harmless:
    - $0 s3 --dryrun
    - $0 --dry-run !--no-dry-run
    - $0 --generate-cli-skeleton
    - $0 help $
    - $0 * help $
    - $0 * * help $
  rules:
    - id: aws.s3-delete
      when: [$0 s3 rm|rb, $0 s3 mv s3://*, $0 s3 sync --delete]
      verb: destroy
      risk: destructive
      reason: deletes objects, or a whole bucket
      hint: With --dryrun it lists what would go.
      safer: aws s3 rm s3://shop/old --recursive --dryrun
      stops: ["aws s3 rb s3://shop --force", "aws --profile prod s3 sync . s3://shop --del"]
    - id: aws.delete
      when: $0 * delete*|terminate-*|remove-*|purge-*|deregister-*|destroy-*|batch-delete-*|schedule-key-deletion|
        disable-*|detach-*|revoke-*|release-*|stop-*|reboot-*|reset-*|close-account|admin-delete-*|test-failover
      unless: $0 logs stop-query
      verb: destroy
      risk: destructive
      reason: deletes or stops cloud resources
      hint: Describe them first, and tell the person what should go.
      safer: aws ec2 describe-instances
      stops: [aws ec2 terminate-instances --instance-ids i-1, aws --region eu-west-1 sqs purge-queue --queue-url q]
      passes: [aws ec2 terminate-instances --instance-ids i-1 --dry-run, aws rds delete-db-instance help]
    - id: aws.change
      when: aws * *
      unless:
        - $0 * describe*|list*|get*|head-*|batch-get-*|batch-describe-*|search*|
          lookup-*|select*|scan|query|ls|wait|tail|presign|filter-*|validate-*|estimate-*|simulate-*|preview-*|
          check-*|test-connection|test-event-pattern|test-metric-filter|test-dns-answer|test-render-*|
          detect-*|download-*|view-*|decode-*|admin-get-*|admin-list-*|transact-get-items|query-*|count-*|
          is-*|batch-is-*|calculate-*
        - $0 configure|sso|sts|history
        - $0 s3 cp|sync s3://* !s3://* $
        - $0 logs|cloudtrail start-query|stop-query|start-live-tail
        - $0 eks update-kubeconfig
        - $0 codeartifact login
        - $0 kms encrypt|decrypt|verify
        - $0 cloudfront sign
        - $0 rds|dsql generate-db-*
        - $0 athena|rds-data|redshift-data|dynamodb start-query-execution|execute-statement
          --command=SELECT*|select*|Select*|SHOW*|show*|DESCRIBE*|describe* !--command=*;*[a-zA-Z]*
        - $0 athena start-query-execution --command=WITH*|with*
        - $0 cloudformation package
        - $0 login|logout
      verb: send
      risk: outward
      reason: changes something in a cloud account
      hint: Read the current state, and tell the person what should change.
      safer: aws sts get-caller-identity
      stops: ["aws s3 cp dist s3://shop --recursive", aws lambda update-function-code --function-name f]
      passes:
        - aws s3 ls
        - aws s3 cp s3://shop/report.csv /tmp/
        - aws logs tail /shop --follow
        - aws --endpoint-url http://localhost:4566 s3 mb s3://test
        - aws --version

- programs: [gcloud]
  options: --project= --account= --configuration= --format= --filter= --zone= --region= --location= --verbosity=
    --impersonate-service-account= --limit= --billing-project= --flatten= --sql= -q|--quiet -r|-R|--recursive --log-http
  # To `storage rsync`, -n means --no-clobber and not, as to gsutil, a dry run.
  harmless: [$0 --dry-run, $0 help|topic|info|version|cheat-sheet|config|components|init|survey]
  rules:
    - id: gcloud.delete
      when:
        - $0 ...!list|describe|read delete|delete-*|destroy|rm|remove|remove-*|purge|stop|reset|disable|bulk-delete|restore
        - $0 ... rsync --delete-unmatched-destination-objects
      verb: destroy
      risk: destructive
      reason: deletes or stops cloud resources
      hint: Describe them first, and tell the person what should go.
      safer: gcloud compute instances list
      stops: [gcloud -q sql instances delete shop, "gcloud storage rm -r gs://shop", gcloud beta run services delete api]
    - id: gcloud.change
      when: $0 * *
      unless:
        - $0 * ...!create|create-*|update|update-*|deploy|publish|submit|execute|start|restart|resize|import|export|
          enable|cancel|patch|replace|rollback|pause|resume|suspend|set-*|add|add-*|scp|call|cp|mv|rsync
          list|list-*|describe|describe-*|get|get-*|read|tail|ls|cat|du|hash|log|logs|print-*|search|search-*|
          lookup|wait|wait-until*|access|browse|test-iam-permissions|tail-serial-port-output|stream-logs|
          troubleshoot*|
          analyze-*|check-*|validate|sign-url|start-iap-tunnel|show|open-console|test-ip
        - $0 compute|dns|dataproc !images export
        - $0 spanner databases execute-sql --sql=SELECT*|select*
        - $0 alpha|beta deploy * list|describe
        - $0 sql connect
        - $0 source repos clone
        - $0 auth|emulators
        # A group without a verb, which prints its usage.
        - $0 * *s $
        - $0 alpha|beta auth|emulators|config
        - $0 storage cp|rsync gs://* !gs://* $
        - $0 compute ssh
      verb: send
      risk: outward
      reason: changes something in a cloud project
      hint: Read the current state, and tell the person what should change.
      safer: gcloud run services describe api
      stops: [gcloud run deploy api --source ., gcloud app deploy]
      passes: [gcloud config set project shop, gcloud container clusters get-credentials prod, gcloud auth list,
               gcloud sql instances]

# gsutil's -u and -i take a value before the subcommand and none after `rsync`, so they are left unlisted.
- options: -h= -o= -x= -m
  harmless: [gsutil rsync -n, bq --dry_run, s3cmd -n|--dry-run, s5cmd|mcli|azcopy --dry-run, mc --dry-run|--fake]
  rules:
    - id: storage.delete
      when:
        - gsutil rm|rb|mv
        - gsutil rsync -d
        - bq rm|truncate
        - bq load|query --replace
        - s3cmd|s5cmd del|rm|rb|mv
        - s3cmd sync --delete-removed
        - s5cmd sync --delete
        - mc|mcli rm|rb|mv
        - mc|mcli mirror --remove
        - azcopy rm|remove
        - azcopy sync --delete-destination
        - b2 rm|delete-*
        - b2 bucket|file delete
      verb: destroy
      risk: destructive
      reason: deletes objects, buckets or tables in cloud storage
      hint: List them first.
      safer: gsutil ls gs://shop
      stops: ["gsutil -m rm -r gs://shop", bq rm -f -t shop.orders, mc rb --force store/shop]
      passes: ["gsutil rsync -dn docs gs://shop", bq ls]
    - id: storage.write
      when:
        - gsutil cp|rsync ... * gs://* $
        - gsutil mb|setmeta|compose
        - gsutil acl|defacl|iam|lifecycle|cors|versioning|retention set|ch
        - bq mk|load|cp|update|insert
        - s3cmd|s5cmd put|sync|cp ... * s3://* $
        - s3cmd|s5cmd|mc|mcli mb|setacl|setpolicy
        - azcopy copy|cp|sync * http*
      verb: send
      risk: outward
      reason: writes to cloud storage, replacing what has the same name
      hint: List what is there first.
      safer: gsutil ls gs://shop
      stops: ["gsutil cp -r dist gs://shop"]
      passes: ["gsutil cp gs://shop/report.csv /tmp/"]

- programs: [az]
  options: -n|--name= -g|--resource-group= --subscription= -o|--output= --query= -m|--method= -u|--url|--uri=
    -b|--body= -l|--location= -y|--yes --debug --verbose --only-show-errors
  harmless:
    - $0 --dryrun|--dry-run|--what-if
    - $0 login|logout|version|find|config|configure|extension|upgrade|cloud
    - $0 bicep !publish
  rules:
    - id: azure.delete
      when:
        - $0 ...!list|show delete|delete-*|purge|remove|deallocate|stop|reset|restart
        - $0 rest --method=d*|D*
      verb: destroy
      risk: destructive
      reason: deletes or stops cloud resources
      hint: Show them first, and tell the person what should go.
      safer: az resource list -g shop
      stops: [az group delete -n shop --yes --no-wait, az storage blob delete-batch -s files]
    - id: azure.change
      when: [$0 * *, $0 rest --method=p*|P*]
      unless:
        - $0 ...!create|update|set|add|upload|upload-*|deploy|invoke|start|import
          list|list-*|show|show-*|get|get-*|exists|wait|check-*|validate|what-if|download|download-*|tail|logs|
          query|login|browse
        # These are also names of groups, so they count only in last place.
        - $0 ...!create|update|set|add url|status|search|summarize|check|preview|info|ping|peek|stats|query-*|
          validate-*|test-connectivity|test-ip-flow|generate-sas|install-cli $
        - $0 account set|clear
        - $0 devops configure
        - $0 group export
        - $0 rest !--method=p*|P*
      verb: send
      risk: outward
      reason: changes something in a cloud subscription
      hint: Read the current state, and tell the person what should change.
      safer: az webapp show -n shop -g shop
      stops: [az vm create -n web -g shop, az search service create -n shop, az rest -m put -u /subscriptions/1]
      passes: [az account set -s dev, az aks get-credentials -n prod -g shop, az deployment group what-if -g shop]

- programs: [doctl, hcloud, linode-cli, lin, vultr-cli, scw, oci, ibmcloud, openstack, civo, exo, upctl, yc, aliyun]
  harmless:
    - oci|openstack --dry-run
    - aliyun --dryrun
    - $0 auth|context|config|configure|setup|login|init|help|version|completion|target
  rules:
    - id: cloud.delete
      when: $0 ... delete|delete-*|*-delete|Delete*|del|rm|*-rm|remove|destroy|terminate|purge|rebuild|reset|stop|
        shutdown|poweroff|power-off|bulk-delete
      verb: destroy
      risk: destructive
      reason: deletes or stops cloud resources
      hint: List them first, and tell the person what should go.
      safer: doctl compute droplet list
      stops: [doctl compute droplet delete web -f, hcloud server delete web, oci compute instance terminate]
    - id: cloud.change
      when: $0 ... create|create-*|*-create|Create*|update|update-*|launch|deploy|resize|reboot|restore|put|upload|
        attach|detach|set|add
      verb: send
      risk: outward
      reason: changes something in a cloud account
      hint: Read the current state, and tell the person what should change.
      safer: hcloud server list
      stops: [hcloud server create --name web, doctl apps create-deployment 42]
