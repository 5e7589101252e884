package guestcluster

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"text/template"

	"github.com/corral-nri/corral/test/lab"
)

// These addresses exist only in the lab's network, which has no way out.
const (
	gatewayIP     = "10.0.1.1"
	guestIP       = "10.0.1.2"
	podRange      = "10.244.1.0/24"
	serverAddress = guestIP + ":7000"
)

// NIC is the PCI address of a network card on NUMA node 1. The guest has no driver for it, and it has no cable.
const NIC = "0000:81:01.0"

// payloadDir, in the lab's folder, is laid over the guest's root.
const payloadDir = "payload"

//go:embed files
var files embed.FS

const cableScript = `
ip tuntap add guest mode tap
ip address add ` + gatewayIP + `/24 dev guest
ip link set guest up
ip route add ` + podRange + ` via ` + guestIP

func (c *Cluster) layCable(ctx context.Context) error {
	_, err := c.Run(ctx, "sh", "-ec", cableScript)
	return err
}

// boot returns once the guest answers, and containerd runs in it.
func (c *Cluster) boot(ctx context.Context) error {
	if err := c.writePayload(); err != nil {
		return err
	}
	qemu, err := c.Launch("guest", "env", "TMPDIR="+c.Dir, "GUEST_PAYLOAD="+c.Path(payloadDir), "GUEST_PSI=1",
		filepath.Join(c.Repo, "test", "guest", "boot.sh"), c.opts.GuestDir, "sh join.sh",
		"-netdev", "tap,id=lab,ifname=guest,script=no,downscript=no",
		"-device", "virtio-net-pci,netdev=lab,romfile=",
		"-virtfs", "local,path="+c.Dir+",mount_tag=lab,security_model=none,readonly=on",
		// The bridge takes bus 0x80, and puts its card on the next. It comes last, or it would get the others too.
		"-device", "pxb,id=node1,bus=pci.0,bus_nr=0x80,numa_node=1",
		"-device", "e1000,bus=node1,addr=1,romfile=")
	if err != nil {
		return err
	}
	if err := c.WaitFor(ctx, qemu, c.connect); err != nil {
		return fmt.Errorf("boot the guest: %w", err)
	}
	return os.RemoveAll(c.Path(payloadDir))
}

// writePayload puts every file where a real node has it, since corral looks there.
func (c *Cluster) writePayload() error {
	for target, source := range map[string]string{
		"corral/server":                         filepath.Join(c.opts.GuestDir, "server"),
		"usr/local/bin/containerd":              filepath.Join(c.ContainerdDir, "containerd"),
		"usr/local/bin/containerd-shim-runc-v2": filepath.Join(c.ContainerdDir, "containerd-shim-runc-v2"),
		"usr/local/bin/ctr":                     filepath.Join(c.ContainerdDir, "ctr"),
		"usr/local/bin/runc":                    c.OCIRuntime,
		"usr/local/bin/kubelet":                 c.Program("kubelet"),
		"opt/cni/bin/ptp":                       filepath.Join(c.CNIDir, "ptp"),
		"opt/cni/bin/host-local":                filepath.Join(c.CNIDir, "host-local"),
	} {
		if err := c.copyIn(filepath.Join(payloadDir, target), source); err != nil {
			return err
		}
	}
	for target, name := range map[string]string{
		"corral/join.sh":                        "join.sh",
		"etc/systemd/system/containerd.service": "containerd.service",
		"etc/systemd/system/kubelet.service":    "kubelet.service",
		"etc/containerd/config.toml":            "containerd.toml",
		"etc/cni/net.d/pods.conflist":           "pods.conflist",
	} {
		content, err := c.render(name)
		if err != nil {
			return err
		}
		if err := c.WriteFile(filepath.Join(payloadDir, target), content); err != nil {
			return err
		}
	}
	return nil
}

// copyIn copies a file into the lab's folder, with its mode.
func (c *Cluster) copyIn(name, source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := c.WriteFile(name, content); err != nil {
		return err
	}
	return os.Chmod(c.Path(name), info.Mode())
}

func (c *Cluster) render(name string) ([]byte, error) {
	parsed, err := template.ParseFS(files, "files/"+name)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = parsed.Option("missingkey=error").Execute(&content, map[string]string{
		"Node":        Node,
		"Dir":         c.Dir,
		"GuestIP":     guestIP,
		"GatewayIP":   gatewayIP,
		"PodRange":    podRange,
		"Server":      serverAddress,
		"ProbeImage":  lab.Image,
		"Kubeconfig":  c.GuestKubeconfig(),
		"Certificate": c.Certificate(),
	})
	return content.Bytes(), err
}
