package cluster

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"text/template"
)

//go:embed files
var files embed.FS

func (c *Cluster) writeConfigs(context.Context) error {
	return errors.Join(
		c.render("kubelet.yaml", "kubelet.yaml"),
		c.render("audit.yaml", "audit.yaml"),
		c.render("pods.conflist", "cni/pods.conflist"),
		c.writeWrapper("kubectl", "KUBECACHEDIR"),
		c.writeWrapper("helm", "KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"),
	)
}

func (c *Cluster) render(name, target string) error {
	parsed, err := template.ParseFS(files, "files/"+name)
	if err != nil {
		return err
	}
	var config bytes.Buffer
	if err := parsed.Execute(&config, map[string]string{
		"Cert": c.Path(certFile), "Runtime": c.RuntimeSocket(), "Cgroup": c.Cgroup.Path(),
		"NodeIP": nodeIP, "PodRange": podRange, "Namespace": Namespace,
	}); err != nil {
		return err
	}
	return c.WriteFile(target, config.Bytes())
}

// Wrapper returns a script that runs kubectl or helm against the cluster, from anywhere on the host.
func (c *Cluster) Wrapper(program string) string { return c.Path("bin", program) }

// writeWrapper points each of the variables into the lab's folder, and so away from the user's own.
func (c *Cluster) writeWrapper(program string, variables ...string) error {
	script := fmt.Appendf(nil, "#!/bin/sh\nexport KUBECONFIG=%q\n", c.Kubeconfig())
	for _, variable := range variables {
		script = fmt.Appendf(script, "export %s=%q\n", variable, c.Path("cache"))
	}
	script = fmt.Appendf(script, "exec nsenter --net=%s %q \"$@\"\n", c.NetNamespace(), c.Program(program))
	return errors.Join(c.WriteFile("bin/"+program, script), os.Chmod(c.Wrapper(program), 0o755))
}
