package cli

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/base/version"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/host/cdi"
)

func runCommand() *cobra.Command {
	var options daemon.Options
	cmd := &cobra.Command{Use: "run", Short: "Place this node's containers, until stopped", Args: noArguments}
	flags := cmd.Flags()
	configFlag(cmd, &options.Config)
	nodeLabelFlag(cmd, &options.NodeLabels)
	flags.StringVar(&options.Starter, "starter", "", "the path of corral-start on the host (default: beside corral)")
	nriSocketFlag(cmd, &options.NRISocket)
	hostRootFlag(cmd, &options.HostRoot)
	kubeletDirFlag(cmd, &options.KubeletDir)
	stateDirFlag(cmd, &options.StateDir)
	flags.StringVar(&options.CDIDir, "cdi-dir", cdi.DefaultDir,
		"where to write the CDI files of claims, for the runtime to read")
	flags.StringVar(&options.Instance, "instance", "", "a name for this copy, by which its agent knows it")
	flags.StringVar(&options.NodeName, "node-name", "", "the node's name, for the status to show")
	flags.BoolVar(&options.TakeOver, "take-over", false,
		"ask the corral that acts to hand over, instead of waiting for it to end")
	flags.StringVar(&options.Listen, "listen", "",
		"serve /healthz, /readyz and /metrics on this address, such as 127.0.0.1:9467")
	flags.BoolVar(&options.PodSeries, "pod-series", false,
		"add a metric that names each exclusive container and its pod, to anyone who can reach --listen")
	flags.BoolVar(&options.DryRun, "dry-run", false, "change nothing; the log and the status show what would be done")
	flags.BoolVar(&options.AwaitPools, "await-pools", false,
		"touch nothing until corral-kube agent has sent a pool file, now or before")
	updates := choiceFlag(cmd, "updates", "",
		"move neighbours by writing their cgroups, or through the runtime, which is slower",
		"direct", "reply")
	level := choiceFlag(cmd, "log-level", "", "the least that is logged", "info", "debug", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.PodSeries && options.Listen == "" {
			return usageError(cmd, errors.New("--pod-series needs --listen"))
		}
		options.ReplyOnly = updates.value == "reply"
		starter, err := starterPath(options.Starter)
		if err != nil {
			return err
		}
		options.Starter = starter
		leastLogged, err := logrus.ParseLevel(level.value)
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		shrinkRuntime()
		log := daemon.NewLogQueue(os.Stderr)
		defer log.Flush()
		logrus.SetOutput(log)
		logrus.SetLevel(leastLogged)
		logrus.WithField("version", version.String()).Info("starting")
		return daemon.Run(ctx, options)
	}
	return cmd
}

// starterPath returns the absolute path of corral-start, which by default lies beside this program.
func starterPath(given string) (string, error) {
	if given != "" {
		return filepath.Abs(given)
	}
	self, _ := os.Executable() // without it, only the flag can name the starter
	return filepath.Abs(filepath.Join(filepath.Dir(self), "corral-start"))
}

// shrinkRuntime keeps Go's own memory from growing with the machine. Hooks come
// one at a time, so more threads would buy nothing.
func shrinkRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
