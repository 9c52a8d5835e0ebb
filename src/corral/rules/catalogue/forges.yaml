# GitHub's and GitLab's command lines.

- programs: [gh, glab, tea]
  options: -R|--repo= --hostname= -b|--body= -t|--title= --json= -q|--jq= --search= --notes=
    --description= --comment=
  # gh's `pr create --dry-run` may still push.
  harmless:
    - $0 issue create --web|-w
    - glab ci|pipeline delete|cancel --dry-run
    - gh skill|skills publish --dry-run
    - gh skill|skills update
    - glab mr note list
    - glab stack create
  rules:
    - id: forge.delete
      when:
        - $0 * delete|delete-*|remove|rm|del|item-delete|field-delete
        - $0 repo|project archive|rename|transfer
        - $0 repo edit --visibility
        - $0 repo sync --force
        - $0 repo deploy-key|autolink|members delete|remove
        - gh codespace|cs ports visibility
        - glab opentofu|runner-controller * delete|unlock|revoke
      # glab's `archive` downloads one.
      unless: [$0 alias|extension|ext|config, glab repo|project archive]
      verb: destroy
      risk: destructive
      reason: deletes, moves or exposes something on the forge
      hint: View it first, and tell the person what should go.
      safer: gh repo view
      stops: [gh repo delete shop/api --yes, gh release delete v1 --cleanup-tag, glab variable delete TOKEN]
      passes: [gh extension remove dash, gh release list, gh repo delete --help]
    - id: forge.merge
      when: $0 pr|mr|pulls merge|accept
      verb: send
      risk: outward
      reason: merges a request into its base branch
      hint: Leave the merge to a person.
      safer: gh pr checks 7
      stops: [gh pr merge 7 --admin -d, glab mr merge 7]
    - id: forge.release
      when: $0 release|releases create|new|upload|edit
      verb: publish
      risk: outward
      reason: publishes a release
      hint: Write the notes to a file, for a person to publish.
      safer: gh release view
      stops: [gh release create v2 dist/app.js]
    - id: forge.discuss
      when: $0 pr|mr|pulls|issue|issues create|new|comment|note|edit|update|ready
      verb: send
      risk: outward
      reason: opens, edits or comments on a request or an issue, where others see it
      hint: Draft the text, for a person to send.
      safer: gh pr view 7 --comments
      stops: [gh pr create --fill, gh issue comment 3 -b Done, gh api repos/shop/api/issues/3/comments -f body=Done]
    - id: forge.write
      when:
        - $0 * create|new|edit|update|close|reopen|comment|note|review|approve|revoke|ready|revert|lock|unlock|pin|
          unpin|transfer|develop|rebase|update-branch|set|add|fork|unarchive|run|trigger|retry|rerun|cancel|enable|
          disable|copy|link|unlink|rename|item-add|item-create|item-edit|item-archive|field-create|stop|rebuild|
          publish|mark-template|run-trig|mirror|assign|unassign|rotate
        - glab mr for
        - glab stack sync
        - glab cluster agent bootstrap
        - glab issue board create
        - glab runner-controller * create|rotate
        - $0 repo sync *
        - $0 label clone
        - $0 repo deploy-key|autolink|members add|create|new
      unless: [$0 alias|extension|ext|config|search|help|api|auth|browse|completion, $0 issue develop --list|-l]
      verb: send
      risk: outward
      reason: changes something on the forge
      hint: Tell the person what should change.
      safer: gh issue view 3
      stops: [gh pr review 7 --approve, gh -R shop/api issue close 3, gh secret set TOKEN, gh workflow run deploy.yml]
      passes: [gh pr checkout 7, gh run view 1 --log, gh repo clone shop/api, gh search issues close, gh auth status]

- programs: [gh, glab]
  code: programs.http.forge_api
  rules:
    - id: forge.api
      verb: send
      risk: outward
      decision: ask
      reason: writes through the forge's API
      hint: Fields make a request a POST; add `-X GET` to read with them.
      safer: gh api -X GET search/issues -f q=crash
      stops:
        - gh api repos/shop/api/issues -f title=Bug
        - gh api --method=PATCH repos/shop/api
        - "gh api graphql -f query='mutation { deleteRef(input: {refId: 1}) { clientMutationId } }'"
      passes:
        - gh api repos/shop/api/pulls --paginate --jq '.[].title'
        - "gh api graphql -f query='query($o: String!) { organization(login: $o) { name } }' -f o=mutation"
        - gh api markdown -f text=Hello
