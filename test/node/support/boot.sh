#!/bin/bash
# Process 1 of a throw-away node, in namespaces of its own. When it dies, all that ran on the node dies with it.
set -eu
node=$1

hostname node1
ip link set lo up
# kubeadm will not advertise a loopback address.
ip addr add 192.0.2.10/32 dev lo

mount -t overlay overlay -o "lowerdir=/etc,upperdir=$node/etc,workdir=$node/etc-work" /etc
mkdir -p /etc/kubernetes
mount -t tmpfs tmpfs /run
mkdir /run/lock
for pair in kubernetes:/etc/kubernetes log:/var/log lib:/var/lib hosts:/etc/hosts; do
  mount --bind "$node/${pair%%:*}" "${pair#*:}"
done
# The kubelet writes these for the whole machine, so it gets copies.
for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} kernel/keys/root_max{keys,bytes}; do
  copy=/run/$(basename "$setting")
  cat "/proc/sys/$setting" >"$copy"
  mount --bind "$copy" "/proc/sys/$setting"
done
mount --make-rshared /

containerd --config "$node/containerd.toml" >>/var/log/containerd.log 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 0.1; done
for image in "$NODE_IMAGES"/*.tar; do ctr -n k8s.io images import "$image"; done

while true; do
  kubelet --config "$node/kubelet.json" --kubeconfig /etc/kubernetes/admin.kubeconfig -v 2 >>/var/log/kubelet.log 2>&1 &
  echo $! >/run/kubelet.pid
  wait $! || sleep 1
done
