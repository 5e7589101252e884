# The guest's job: it becomes a node, and serves the tests until the lab ends.
set -e
ip link set lo up
ip address add {{.GuestIP}}/24 dev eth0
ip link set eth0 up
ip route add default via {{.GatewayIP}}

# With the lab's folder at the same path as on the host, the kubeconfig and the images need no copy.
mkdir -p {{.Dir}} /var/lib /var/log
busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000 lab {{.Dir}}
mount -t tmpfs tmpfs /var/lib
mount -t tmpfs tmpfs /var/log
mount -t tracefs tracefs /sys/kernel/tracing
mount --make-rshared /

# The emulator is slow to wake another CPU, so the node's services share one.
systemctl set-property --runtime system.slice AllowedCPUs=0
systemctl start containerd
GOMAXPROCS=1 exec /corral/server {{.Server}}
