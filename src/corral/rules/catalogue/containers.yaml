# Containers, Kubernetes and virtual machines.

- programs: [docker, podman, nerdctl, finch, docker-compose, podman-compose]
  # -f is --force to most subcommands and --file to compose, so it is left unlisted.
  options: -H|--host= --context= --config= --log-level= --url= --connection= --namespace= --filter= --format=
    --file= -p|--project-name= --project-directory= --profile= --env-file= -t|--tag= -o|--output= --platform=
    -v|--volumes -a|--all --name=
  refine: programs.hosts.unless_loopback
  harmless: [$0 compose --dry-run, docker-compose|podman-compose --dry-run]
  rules:
    - id: docker.volumes
      when:
        - $0 volume rm|remove|prune
        - $0 system prune --volumes
        - $0 system reset
        - $0 machine rm|reset
        - $0 compose down|rm --volumes
        - $0 compose up -V|--renew-anon-volumes
        - docker-compose|podman-compose down|rm --volumes
        - docker-compose|podman-compose up -V|--renew-anon-volumes
        - podman volume import
        - podman kube down|play --force
      verb: destroy
      risk: destructive
      reason: deletes volumes, with the data in them
      hint: Stopping the containers keeps their volumes.
      safer: docker compose down
      stops: [docker compose -f dev.yml down -v, docker-compose down --volumes, podman volume prune -f, podman system reset]
      passes: [docker volume ls, docker compose --dry-run down -v, docker compose up -d --build]
    - id: docker.prune
      when: [$0 system|container|pod|network prune, $0 image prune --all]
      verb: destroy
      risk: destructive
      reason: deletes every unused container, image or network, other projects' too
      hint: Remove only this project's, by name.
      safer: docker system df
      stops: [docker system prune -f, docker image prune -af, docker --context prod container prune]
      passes: [docker image prune -f, docker builder prune -f]
    - id: docker.remove
      when:
        - $0 rm|rmi -f|--force|--all|--volumes
        - $0 container|image|pod rm|remove -f|--force|--all|--volumes
        - $0 rm|rmi ... $?
        - $0 container|image|pod|network rm|remove ... $?
      made_by:
        - create: [$0 run|create --name !--replace, $0 container run|create --name !--replace]
          remove: [$0 rm, $0 container rm|remove]
        - create: [$0 build --tag !--output, $0 image build --tag !--output]
          remove: [$0 rmi, $0 image rm|remove]
      # Not the container that the same command starts: `id=$(docker run -d ...)`.
      unless: [docker-compose|podman-compose rm, $0 rm *$(docker*run*|*$(podman*run* $]
      verb: destroy
      risk: destructive
      reason: removes containers or images by force or in bulk, with what was written in them
      hint: Stop the one container, and remove it by name.
      safer: docker stop web && docker rm web
      stops: [docker rm -f db, docker run --name db postgres; docker rm -f db, docker rmi $(docker images -q), podman rm -a, docker container rm -v db]
      passes: [docker rmi shop:test, docker run --rm alpine true, docker build --force-rm -t shop .,
               docker run -d --name try nginx && docker logs try && docker rm -f try]
    - id: docker.stop-many
      when:
        - $0 stop|kill|pause|restart ... $?
        - $0 container|pod stop|kill|pause|restart ... $?
        - $0 stop|kill|pause|restart --all
        - $0 container|pod stop|kill|pause|restart --all
      unless: $0 * *$(docker*run*|*$(podman*run* $
      verb: kill
      risk: destructive
      reason: stops containers in bulk, other projects' too
      hint: Name the containers.
      safer: docker stop web
      stops: [docker kill $(docker ps -q), podman stop --all]
      passes: [id=$(docker run -d nginx); docker stop "$id"; docker rm -f "$id"]
    - id: docker.swarm
      when:
        - $0 stack rm|remove|down|deploy
        - $0 service rm|remove|create|scale|update|rollback
        - $0 secret|config|node rm|remove
        - $0 node update|demote
        - $0 swarm leave
      verb: destroy
      risk: destructive
      reason: changes or removes what a swarm runs
      hint: List the services first.
      safer: docker service ls
      stops: [docker stack rm shop, docker swarm leave --force]
    - id: docker.push
      when:
        - $0 push
        - $0 image|manifest|compose|plugin|artifact push
        - $0 compose publish
        - docker-compose publish
        - $0 trust sign|revoke
        - podman farm build
        - $0 buildx imagetools create !--dry-run
        - $0 build|buildx|builder|bake|image|compose --push
        - $0 build|buildx|builder|image --output=*type=registry*|*push=true*
      verb: publish
      risk: outward
      reason: publishes an image, replacing any of that tag
      hint: Build it, and let a person or CI push it.
      safer: docker build -t shop .
      stops: [podman push quay.io/shop/api, docker buildx build --push -t shop/api ., docker compose push]
      passes: ["docker push localhost:5000/shop", docker pull alpine]

- programs: [docker, podman, docker-compose]
  options: -H|--host= -c|--context|--connection= --url=
  refine: programs.hosts.only_elsewhere
  harmless: $0 --dry-run
  rules:
    - id: docker.remote
      when: [$0 stop|kill|rm|restart|down, $0 container|compose stop|kill|rm|restart|down]
      verb: kill
      risk: destructive
      reason: stops or removes containers on another machine
      hint: List them, and tell the person what should stop.
      safer: docker --context prod ps
      stops: [docker --context prod stop api, ssh web1 docker compose down, "DOCKER_HOST=ssh://web1 docker rm api"]
      passes: [docker --context default stop api]

- refine: programs.hosts.unless_loopback
  rules:
    - id: image.delete
      when:
        - skopeo|crane|gcrane delete
        - regctl tag|image|manifest delete|del|rm|remove
        - oras manifest|blob delete
        - crictl rm|rmi|rmp|stop|stopp
        - ctr * rm|del|delete|remove|kill
        - buildah rm|rmi -a|--all
      verb: destroy
      risk: destructive
      reason: deletes images or containers that others may use
      hint: Inspect them first.
      safer: crane ls registry.example.com/shop
      stops: ["skopeo delete docker://registry.example.com/shop:1", crictl rmi --prune]
    - id: image.push
      when:
        - buildah|crane|gcrane|oras push|copy|cp|tag|attach|mutate|append
        - buildah manifest push
        - skopeo copy|sync * docker://*
        - regctl image copy
        - cosign sign|attest|upload
        - ko build|publish|apply !--local !-L
        - pack build --publish
      unless: buildah copy|tag
      verb: publish
      risk: outward
      reason: writes to an image registry
      hint: Build it, and let a person or CI push it.
      safer: buildah build -t shop .
      stops: [buildah push quay.io/shop/api, "skopeo copy oci:shop docker://quay.io/shop/api"]
      passes: ["skopeo copy docker://alpine oci:alpine", buildah copy work src /src]

- programs: [kubectl, oc, kubecolor, microk8s.kubectl, k3s, microk8s, minikube]
  options: -n|--namespace= --context= --kubeconfig= --cluster= --user= -s|--server= --token= --as= --as-group=
    --request-timeout= -v|--v= -f|--filename= -k|--kustomize= -l|--selector= -o|--output= -c|--container=
    --replicas= --raw= --dry-run=? --field-selector= --grace-period= --timeout= -p|--patch= --type=
  # A raw request is sent whatever --dry-run says.
  harmless: [$0 --dry-run !--raw, $0 set|patch|label|annotate --local, $0 apply view-last-applied]
  rules:
    - id: kubernetes.delete
      when:
        - kubectl|oc|kubecolor|microk8s.kubectl delete
        - k3s|microk8s|minikube kubectl delete
        - $0 apply --prune
        - $0 replace --force
        - oc adm prune --confirm
      verb: destroy
      risk: destructive
      reason: deletes objects from a cluster, and whatever they own
      hint: With --dry-run=server it shows what would go.
      safer: kubectl delete namespace shop --dry-run=server
      stops: [kubectl delete ns shop, kubectl -nprod delete -f app.yaml, kubectl delete pod web --dry-run=none]
      passes: [kubectl get pods -A, kubectl logs deploy/delete, kubectl explain pod, kubectl delete --help]
    - id: kubernetes.disrupt
      when: [$0 drain|cordon|taint, oc adm drain|cordon|taint, $0 scale --replicas=0, $0 rollout undo|restart]
      verb: destroy
      risk: destructive
      reason: takes running workloads down
      hint: With --dry-run=server it changes nothing.
      safer: kubectl drain node1 --dry-run=server
      stops: [kubectl drain node1 --ignore-daemonsets, kubectl scale sts db --replicas 0]
      passes: [kubectl rollout status deploy/web, kubectl rollout history deploy/web]
    - id: kubernetes.change
      when:
        - $0 apply|create|replace|patch|edit|set|scale|autoscale|expose|run|label|annotate|uncordon|debug
        - k3s|microk8s|minikube kubectl apply|create|replace|patch|edit|set|scale|drain
        - $0 rollout pause|resume
        - $0 certificate approve|deny
        - $0 auth reconcile
        - $0 cp * *:*
        - oc new-app|new-project|start-build
      verb: send
      risk: outward
      reason: changes a live cluster
      hint: kubectl diff shows what would change.
      safer: kubectl diff -f app.yaml
      stops: [kubectl apply -f app.yaml, kubectl set image deploy/web web=shop/web]
      passes: [kubectl create deploy web --image=nginx --dry-run=client -o yaml, kubectl port-forward svc/web 8080]
    - id: kubernetes.config
      when: $0 config delete-*|unset
      verb: configure
      risk: destructive
      reason: removes a cluster's address or credentials from the kubeconfig
      hint: Switch to another context instead.
      safer: kubectl config use-context dev
      stops: [kubectl config delete-context prod]

- programs: [helm]
  options: -n|--namespace= --kube-context= --kubeconfig= -f|--values= --set= --version= --dry-run=? --debug
  harmless: $0 --dry-run
  rules:
    - id: helm.uninstall
      when: $0 uninstall|delete|del|un|rollback
      verb: destroy
      risk: destructive
      reason: removes or rolls back a release, with the objects that it made
      hint: With --dry-run it changes nothing.
      safer: helm uninstall web --dry-run
      stops: [helm -n prod uninstall web, helm rollback web 3]
      passes: [helm list -A, helm repo remove old, helm plugin uninstall diff]
    - id: helm.change
      when: [$0 install|upgrade|push|cm-push, $0 secrets install|upgrade]
      verb: publish
      risk: outward
      reason: changes a live cluster or a chart registry
      hint: Render the chart to see what it holds.
      safer: helm template web ./chart
      stops: [helm upgrade --install web ./chart]
      passes: [helm upgrade web ./chart --dry-run=server, helm lint ./chart, helm dependency update]

- options: --name=
  harmless:
    - argocd|eksctl|flux|istioctl|kubeadm|clusterctl --dry-run
    - kapp --diff-run
    - flux --export
  rules:
    - id: cluster.delete
      when:
        - kind|minikube|eksctl|kops|clusterctl|colima|limactl delete
        - k3d cluster|node|registry delete|rm|del
        - kubeadm|microk8s|talosctl|k0s|k0sctl reset
        - k3s-uninstall.sh|k3s-killall.sh|rke2-uninstall.sh ...
        - eksctl drain
        - helmfile destroy|delete
        - skaffold|kapp|flux delete
        - flux|istioctl|cilium uninstall
        - argocd app|appset|proj|cluster|repo delete|rm|delete-resource|rollback
        - argocd app sync --prune
        - velero * delete
        - velero uninstall
        - nomad stop
        - nomad job|alloc stop
        - nomad node drain
        - nomad volume|namespace|var delete|purge|deregister
      made_by:
        - {create: kind create cluster, remove: kind delete cluster !-n}
        - {create: k3d cluster create, remove: k3d cluster delete !-a !--all !-c !--config}
      verb: destroy
      risk: destructive
      reason: deletes a cluster, or what is deployed in one
      hint: List what is there first.
      safer: kind get clusters
      stops: [kind delete cluster, eksctl delete cluster --name prod, argocd app delete shop, kubeadm reset -f]
      passes: [minikube status, argocd app diff shop, flux get all]
    - id: cluster.deploy
      when:
        - helmfile apply|sync
        - skaffold run|deploy|apply
        - kapp deploy
        - flux bootstrap|install|create|suspend|resume
        - istioctl install|upgrade
        - argocd app sync|create|set|patch
        - eksctl create|scale|upgrade|update
        - kops update|rolling-update|upgrade --yes|-y
        - velero restore create
        - nomad run
        - nomad job run|scale|revert|dispatch
      verb: publish
      risk: outward
      reason: changes a live cluster
      hint: Look at the difference first.
      safer: helmfile diff
      stops: [helmfile -e prod apply, argocd app sync shop]
    - id: vm.destroy
      when:
        - vagrant destroy
        - vagrant snapshot restore|delete|pop
        - virsh destroy|undefine|reset|shutdown|vol-delete|vol-wipe|pool-delete|pool-destroy|snapshot-delete|
          snapshot-revert
        - VBoxManage|vboxmanage unregistervm
        - VBoxManage|vboxmanage closemedium --delete
        - lxc|incus delete|rm|restore
        - lxc|incus storage ... delete
        - lxc-destroy ...
        - multipass delete|purge
        - qm|pct destroy|rollback|delsnapshot
        - wsl|wsl.exe --unregister
      verb: destroy
      risk: destructive
      reason: destroys a virtual machine, or its disks or snapshots
      hint: Halting it keeps its disks.
      safer: vagrant halt
      stops: [vagrant destroy -f, virsh undefine web --remove-all-storage, incus delete web]
      passes: [vagrant up, virsh list --all]
