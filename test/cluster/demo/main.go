// Command demo is `make demo-cluster`: it leaves a cluster up with corral installed, or takes it down.
//
//	demo up LINK      start a cluster, and make LINK point to its folder
//	demo down LINK    end that cluster
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
)

const examplePod = `apiVersion: v1
kind: Pod
metadata:
  name: pinned
  annotations:
    corral.nri.io/container.app: exclusive
spec:
  containers:
    - name: app
      image: ` + lab.Image + `
      resources:
        requests: {cpu: 1}
`

const tour = `The cluster is up, with corral installed. Try:

  export PATH=%[1]s/bin:$PATH    # this cluster's kubectl and helm
  kubectl apply -f %[1]s/pod.yaml
  kubectl wait --for=condition=Ready pod/pinned
  kubectl logs pinned            # the CPUs that it started on
  kubectl describe pod pinned    # the Placed event
  kubectl -n corral-system exec ds/corral -c corral -- corral status

It cannot pull images. Take it down with: make demo-cluster-down
`

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "demo-cluster:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	opts, err := cluster.OptionsFromEnv()
	switch {
	case err != nil:
		return err
	case len(args) == 2 && args[0] == "up":
		return up(ctx, opts, args[1])
	case len(args) == 2 && args[0] == "down":
		return cluster.TakeDownLinked(ctx, opts, args[1])
	}
	return errors.New("want: up LINK, or down LINK")
}

// up reuses a cluster that is there. One whose install fails stays up, to be looked into.
func up(ctx context.Context, opts cluster.Options, link string) error {
	c, err := cluster.Attach(ctx, opts, link)
	if err != nil {
		fmt.Println("Starting Kubernetes.")
		c, err = start(ctx, opts, link)
		if err != nil {
			return err
		}
	}
	fmt.Println("Installing corral.")
	if err := c.Reinstall(ctx, ""); err != nil {
		return fmt.Errorf("%w\nThe cluster is still up: see %s, and end it with `make demo-cluster-down`",
			err, filepath.Join(link, "bin", "kubectl"))
	}
	fmt.Printf(tour, link)
	return nil
}

func start(ctx context.Context, opts cluster.Options, link string) (*cluster.Cluster, error) {
	if err := cluster.RemoveLink(link); err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.WriteFile("pod.yaml", []byte(examplePod)), os.Symlink(c.Dir, link)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, c.Detach()
}
