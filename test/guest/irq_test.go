package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"k8s.io/utils/cpuset"
)

// movableIRQs lists the affinity files of all but the timer and the cascade, which the kernel pins.
func (n *node) movableIRQs() (movable []string) {
	files, err := filepath.Glob("/proc/irq/*/smp_affinity_list")
	n.ok(err)
	for _, file := range files {
		if irq := filepath.Base(filepath.Dir(file)); irq != "0" && irq != "2" {
			movable = append(movable, file)
		}
	}
	return movable
}

func (n *node) irqsAvoid(grant cpuset.CPUSet) (err error) {
	for _, file := range n.movableIRQs() {
		if cpus := n.parse(n.read(file)); !cpus.Intersection(grant).IsEmpty() {
			err = errors.Join(err, fmt.Errorf("%s is %s, which overlaps %s", file, cpus, grant))
		}
	}
	return err
}

func TestIRQBalanceIsToldOfTheGrantAndOfItsEnd(t *testing.T) {
	n := newNode(t, "pools: {rt: {type: exclusive, irqs: away}}")
	n.tuning()
	n.command("mkdir", "-p", "/run/irqbalance")
	balancer := n.Command(t.Context(), "irqbalance", "--foreground", "--interval", "1")
	balancer.Stderr = os.Stderr
	n.ok(balancer.Start())
	t.Cleanup(func() { _ = balancer.Wait() }) // The test's context has killed it.

	placed := func() (cpus cpuset.CPUSet, count int) {
		for _, file := range n.movableIRQs() {
			if affinity := n.parse(n.read(file)); !affinity.Equals(allCPUs) {
				cpus, count = cpus.Union(affinity), count+1
			}
		}
		return cpus, count
	}
	// rebalance opens every interrupt to all CPUs, has irqbalance start over, and returns the CPUs that it chose.
	rebalance := func() (cpus cpuset.CPUSet) {
		for _, file := range n.movableIRQs() {
			n.write(file, allCPUs.String())
		}
		n.ok(balancer.Process.Signal(syscall.SIGHUP))
		n.eventually(func() error {
			var count int
			cpus, count = placed()
			return same("irqbalance has placed several interrupts", true, count >= 6)
		})
		return cpus
	}
	grant := n.parse("2-7")
	usesGrant := func() bool { return !rebalance().Intersection(grant).IsEmpty() }
	n.eventually(func() error {
		_, err := n.Run(t.Context(), "sh", "-c", "test -S /run/irqbalance/irqbalance"+fmt.Sprint(balancer.Process.Pid)+".sock")
		return err
	})
	n.ok(same("irqbalance uses the CPUs before the grant", true, usesGrant()))

	db := n.run("db", "rt", wholeCPUs(6))
	n.eventually(func() error { return n.irqsAvoid(grant) })
	// With corral stopped, only irqbalance's own ban keeps interrupts away.
	n.ok(n.corral.Stop())
	n.corral = nil
	n.ok(same("irqbalance uses the granted CPUs", false, usesGrant()))

	n.startCorral()
	n.stop(db)
	n.eventually(func() error { return same("irqbalance uses the CPUs after the grant", true, usesGrant()) })
}
