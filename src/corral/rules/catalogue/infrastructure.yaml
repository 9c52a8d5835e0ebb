# Terraform and similar tools, configuration management and secret stores.

- programs: [terraform, tofu, terragrunt, tflocal]
  options: -chdir= -var= -var-file= -target= -state= -out= -replace= --working-dir= --terragrunt-working-dir=
  style: single-dash
  harmless: $0 state -dry-run
  rules:
    - id: terraform.destroy
      when:
        - $0 destroy|destroy-all
        - $0 apply -destroy
        - terragrunt run-all|run|stack ... destroy
      verb: destroy
      risk: destructive
      reason: destroys the infrastructure that this configuration manages
      hint: A plan shows what would go.
      safer: terraform plan -destroy
      stops: [tofu destroy -target=aws_instance.web, terraform apply -destroy, terragrunt run --all -- destroy]
      passes: [terraform -help destroy, terraform validate, terraform fmt -recursive]
    - id: terraform.state
      when:
        - $0 state rm|mv|push|replace-provider
        - $0 workspace|env delete
        - $0 force-unlock|taint|untaint|import
        - terragrunt run-all|run ... state rm|mv|push|replace-provider
        - terragrunt backend delete|migrate
        - $0 init -force-copy
      verb: destroy
      risk: destructive
      reason: rewrites the state, which is the only record of what is managed
      hint: Look at the state first.
      safer: terraform state list
      stops: [terraform state push old.tfstate, terraform workspace delete -force prod, tofu force-unlock 42]
      passes: [terraform state rm -dry-run aws_instance.web, terraform workspace select dev]
    - id: terraform.apply
      when: [$0 apply|apply-all, terragrunt run-all|run|stack ... apply]
      verb: publish
      risk: outward
      reason: changes live infrastructure, and may replace or destroy parts of it
      hint: A plan shows what would change.
      safer: terraform plan
      stops: [terraform apply -auto-approve, terragrunt run-all apply]

- options: -s|--stack= -C|--cwd= --profile= --region= --stage= --app= --context=
  harmless:
    - pulumi --preview-only
    - sam deploy --no-execute-changeset
    - cdk deploy --no-execute
    - cap -n|--dry-run
  rules:
    - id: infrastructure.destroy
      when:
        - pulumi destroy|down|dn|cancel
        - pulumi stack|env rm|remove|import
        - pulumi state delete|remove|unprotect
        - cdk|aws-cdk|cdktf destroy
        - sam|amplify|chalice delete
        - serverless|sls|sst|kamal remove
        - azd down
        - copilot app|env|svc|job|pipeline delete
        - eb terminate
        - zappa undeploy
        - juju destroy-*|remove-*|kill-controller
      verb: destroy
      risk: destructive
      reason: destroys a stack, with its data
      hint: Preview what would go.
      safer: pulumi destroy --preview-only
      stops: [pulumi -s prod destroy --yes, sls remove --stage prod, sam delete --no-prompts, azd down --purge]
      passes: [pulumi stack ls, cdk synth, sam build]
    - id: infrastructure.deploy
      when:
        - pulumi up|update|watch
        - cdk|aws-cdk|cdktf deploy|bootstrap|watch
        - sam deploy|sync|publish
        - serverless|sls|sst|chalice|kamal|eb|zappa|copilot deploy|redeploy|rollback
        - zappa update
        - amplify push|publish
        - azd up|deploy|provision !--preview
        - cap * deploy|deploy:rollback
      verb: publish
      risk: outward
      reason: changes live infrastructure
      hint: Preview what would change.
      safer: cdk diff
      stops: [pulumi up -y, npx cdk deploy --all, serverless deploy]

- options: -m|--module-name= -a|--args= -i|--inventory= -e|--extra-vars= -l|--limit= -u|--user= -t|--tags=
    -c|--connection= --check
  style: abbreviated
  # To ansible-pull, -C names the branch to check out.
  harmless: [$0 --check|--syntax-check|--list-hosts|--list-tasks|--list-tags|--version, ansible|ansible-playbook -C]
  rules:
    - id: infrastructure.ansible
      when: [ansible-playbook|ansible *, ansible-pull -U|--url]
      unless: ansible -m=ping|setup|debug|stat|gather_facts|*.ping|*.setup|*.debug|*.stat
      verb: send
      risk: outward
      reason: changes the hosts of an inventory
      hint: With --check it only reports.
      safer: ansible-playbook --check --diff site.yml
      stops: [ansible-playbook -i prod site.yml, ansible all -m shell -a 'reboot']
      passes: [ansible all -m ping, ansible-playbook --syntax-check site.yml]

- harmless: ["salt* ... test=True|test=true", puppet --noop]
  rules:
    - id: infrastructure.configure
      when:
        - salt|salt-ssh * cmd.*|state.apply|state.highstate|state.sls|system.*|pkg.remove|service.stop|file.remove
        - salt-key -d|-D|--delete|--delete-all
        - puppet apply
        - knife ... delete
      verb: send
      risk: outward
      reason: changes managed hosts
      hint: Run it in its test mode.
      safer: salt '*' state.apply test=True
      stops: [salt '*' state.apply, knife node delete web1]

- style: single-dash
  rules:
    - id: secrets.delete
      when:
        - vault|bao delete
        - vault|bao kv delete|destroy|rollback
        - vault|bao kv metadata delete
        - vault|bao secrets|auth|audit disable
        - vault|bao token|lease revoke
        - vault|bao policy|namespace delete
        - vault|bao operator seal|rekey|step-down
        - op item|vault|document|user delete|remove|rm
        - bw|chamber delete
        - doppler|infisical * delete
        - doppler login revoke|roll
        - consul kv|acl|config ... delete
        - consul leave|force-leave
        - consul snapshot restore
        - keytool -delete
      verb: destroy
      risk: destructive
      reason: deletes or revokes secrets or settings that running systems use
      hint: List what is there first.
      safer: vault kv list secret/
      stops: [vault kv metadata delete secret/shop, vault secrets disable kv, consul kv delete -recurse shop/]
    - id: secrets.write
      when: [vault|bao write, vault|bao|consul kv put|patch|import, doppler|infisical secrets set|upload]
      verb: send
      risk: outward
      reason: replaces a secret or setting that running systems use
      hint: Tell the person which value should change.
      safer: vault status
      stops: [vault kv put secret/shop key=1]
