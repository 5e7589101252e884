//go:build cluster

// Package suite tests corral as the chart installs it, on one cluster that the
// tests use in turn. Each leaves the default install behind, and no pod.
package suite

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/corral-nri/corral/test/cluster"
)

var running *cluster.Cluster

// sharedCluster starts the cluster for the first test that needs it, or joins the one that LAB_CLUSTER names.
var sharedCluster = sync.OnceValues(func() (*cluster.Cluster, error) {
	ctx := context.Background()
	opts, err := cluster.OptionsFromEnv()
	if err != nil {
		return nil, err
	}
	if dir := os.Getenv("LAB_CLUSTER"); dir != "" {
		running, err = cluster.Attach(ctx, opts, dir)
	} else {
		running, err = cluster.Start(ctx, opts)
	}
	if err != nil {
		return nil, err
	}
	if err := running.Reinstall(ctx, ""); err != nil {
		return nil, fmt.Errorf("install the chart: %w\n%s", err, diagnose(running, cluster.Namespace))
	}
	return running, nil
})

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		if err := running.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}
