package cluster

import (
	"context"
	"syscall"
)

const etcdURL = "http://127.0.0.1:2379"

// featureGates let claims share a device, as those for CPUs do. Kubernetes has that by default from 1.36.
const featureGates = "--feature-gates=DRAConsumableCapacity=true"

func (c *Cluster) startEtcd(context.Context) error {
	// /var/lib is in memory, so no write waits for a disk.
	_, err := c.Launch("etcd", c.Program("etcd"), "--data-dir=/var/lib/etcd",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL, "--listen-peer-urls=http://127.0.0.1:2380")
	return err
}

// StartAPIServer returns once the API server is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	cert := c.Path(certFile)
	key := c.Path(keyFile)
	server, err := c.Launch("kube-apiserver", c.Program("kube-apiserver"),
		"--etcd-servers="+etcdURL, featureGates,
		"--bind-address="+serviceIP, "--advertise-address="+serviceIP, "--secure-port=443",
		"--service-cluster-ip-range="+serviceRange, "--endpoint-reconciler-type=none",
		// Calls a webhook at its pods' addresses, where the Service's would need kube-proxy.
		"--enable-aggregator-routing",
		"--tls-cert-file="+cert, "--tls-private-key-file="+key,
		"--kubelet-client-certificate="+cert, "--kubelet-client-key="+key,
		"--kubelet-preferred-address-types=InternalIP",
		"--token-auth-file="+c.Path(tokenFile), "--authorization-mode=Node,RBAC",
		"--service-account-issuer="+Server, "--service-account-key-file="+cert, "--service-account-signing-key-file="+key,
		"--allow-privileged", "--enable-admission-plugins=NodeRestriction",
		"--disable-admission-plugins=TaintNodesByCondition", // See startControllers.
		"--max-requests-inflight=2000", "--max-mutating-requests-inflight=1000",
		"--audit-policy-file="+c.Path("audit.yaml"), "--audit-log-path="+c.Path(auditFile),
	)
	if err != nil {
		return err
	}
	return c.WaitFor(ctx, server, func(ctx context.Context) error { return c.Get(ctx, "/readyz", nil) })
}

// StopAPIServer kills the API server. A graceful end would keep serving watches for a minute.
func (c *Cluster) StopAPIServer(ctx context.Context) error {
	defer c.HTTP.CloseIdleConnections()
	return c.End(ctx, "kube-apiserver", syscall.SIGKILL)
}

// controllerFlags turn off the election, with which a controller would exit when the API server stops.
func (c *Cluster) controllerFlags() []string {
	return []string{"--kubeconfig=" + c.Kubeconfig(), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=2000", featureGates}
}

// StartScheduler starts the stock scheduler.
func (c *Cluster) StartScheduler(context.Context) error {
	_, err := c.Launch("kube-scheduler", c.Program("kube-scheduler"), c.controllerFlags()...)
	return err
}

// StopScheduler makes way for another default scheduler.
func (c *Cluster) StopScheduler(ctx context.Context) error {
	return c.End(ctx, "kube-scheduler", syscall.SIGKILL)
}

func (c *Cluster) startControllers(context.Context) error {
	_, err := c.Launch("kube-controller-manager", c.Program("kube-controller-manager"), append(c.controllerFlags(),
		// Nothing taints a node, so a Node object without a kubelet stays schedulable.
		"--controllers=*,-node-lifecycle-controller",
		"--root-ca-file="+c.Path(certFile), "--service-account-private-key-file="+c.Path(keyFile),
		"--flex-volume-plugin-dir=/var/lib/volume-plugins",
	)...)
	return err
}
