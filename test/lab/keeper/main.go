// Command keeper holds a lab's namespaces open, and clears the lab away when its
// standard input closes. The kernel closes that pipe however the lab's owner
// ends, so a Ctrl-C, a panic or a kill -9 leaves nothing behind either. An owner
// that writes to the pipe first leaves the lab up, until the keeper gets SIGTERM.
//
// Package lab starts it in new mount and network namespaces. It prints the
// lab's folder, whose base name is also that of the lab's root cgroup.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/moby/sys/mount"

	"github.com/corral-nri/corral/test/lab/cgroup"
)

func main() {
	driver := flag.String("cgroup-driver", string(cgroup.Cgroupfs), "cgroupfs or systemd")
	flag.Parse()
	if err := keep(cgroup.Driver(*driver)); err != nil {
		fmt.Fprintln(os.Stderr, "keeper:", err)
		os.Exit(1)
	}
}

func keep(driver cgroup.Driver) error {
	signal.Ignore(syscall.SIGPIPE)
	done := make(chan os.Signal, 1)
	signal.Notify(done, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)

	members, err := claimNamespace()
	if err != nil {
		return err
	}
	if err := isolate(driver); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "corral-lab-")
	if err != nil {
		return err
	}
	fmt.Println(dir)

	go func() {
		// A read error also means that the owner is gone.
		if said, _ := io.Copy(io.Discard, os.Stdin); said == 0 {
			done <- syscall.SIGHUP
			return
		}
		_ = os.Stderr.Close() // Whoever reads the owner's output must not wait for the keeper.
	}()
	<-done

	root := cgroup.Group{Driver: driver, Names: []string{filepath.Base(dir)}}
	return errors.Join(members.killAll(), killCgroup(root), retry(root.Remove), removeFolder(dir))
}

func removeFolder(dir string) error {
	if err := mount.RecursiveUnmount(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
