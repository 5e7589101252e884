package tuning

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// A fakeBalancer takes one command at a time from its socket, as irqbalance does.
type fakeBalancer struct {
	h        *host
	socket   balancerSocket
	listener *net.UnixListener

	busy sync.Mutex // held while it takes no command, and guards the rest
	mask string     // what it reports as banned
	bans []string
}

func (h *host) startIRQBalance(pid int, mask string) *fakeBalancer {
	path := filepath.Join(h.root, irqbalanceDir, fmt.Sprintf("irqbalance%d.sock", pid))
	assert.OK(h, os.MkdirAll(filepath.Dir(path), 0o755))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	assert.OK(h, err)
	listener.SetUnlinkOnClose(false)
	assert.OK(h, os.Chtimes(path, time.Time{}, time.Now())) // finer than the filesystem's clock
	b := &fakeBalancer{h: h, socket: balancerSocket{path: path}, listener: listener, mask: mask}
	h.Cleanup(b.kill)
	go b.serve()
	return b
}

func (b *fakeBalancer) serve() {
	for {
		conn, err := b.listener.Accept()
		if err != nil {
			return
		}
		buffer := make([]byte, 500)
		n, _ := conn.Read(buffer)
		b.busy.Lock()
		if command := string(buffer[:n]); command == "setup" {
			fmt.Fprint(conn, "SLEEP 10 BANNED ", b.mask)
		} else {
			b.bans = append(b.bans, command)
		}
		b.busy.Unlock()
		_ = conn.Close()
	}
}

// kill leaves the socket behind.
func (b *fakeBalancer) kill() { _ = b.listener.Close() }

// expectBans checks the lists that it has been sent since the last call.
func (b *fakeBalancer) expectBans(lists ...string) {
	b.h.Helper()
	_, err := b.socket.banned() // which is answered after all earlier commands
	assert.OK(b.h, err)
	var want []string
	for _, list := range lists {
		want = append(want, "settings cpus "+list+" ")
	}
	b.busy.Lock()
	defer b.busy.Unlock()
	assert.Equal(b.h, "irqbalance's commands", strings.Join(b.bans, "|"), strings.Join(want, "|"))
	b.bans = nil
}

func (b *fakeBalancer) report(mask string) {
	b.busy.Lock()
	defer b.busy.Unlock()
	b.mask = mask
}

func irqsAway(cpus ...int) Want {
	away := bitset.Of(cpus...)
	return Want{Online: nothing.Online, Ungranted: nothing.Online.Minus(away), IRQsAway: away}
}

func TestIRQBalanceKeepsItsOwnBan(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000001")
	h.startIRQBalance(2, "00000000").kill()
	h.expect(granted, nil)
	h.expect(granted, nil)
	balancer.expectBans("0,2-3")

	balancer.report("0000000d")
	h.restart()
	h.expect(irqsAway(2), nil)
	h.expect(nothing, nil)
	h.expect(nothing, nil)
	balancer.expectBans("0,2", "NULL")
	assert.Equal(t, "irqbalance is watched", h.Watches(), false)
}

func TestIRQBalanceKeepsItsOwnBanOfAGrantedCPU(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000004")
	h.expect(nothing, nil)
	h.expect(irqsAway(2, 3), nil)
	h.expect(irqsAway(1), nil)
	balancer.expectBans("2-3", "1-2")
}

func TestAnEarlierBanIsNotTakenForIRQBalancesOwn(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "0000000c") // from a corral whose store is lost
	h.expect(irqsAway(2, 3), nil)
	h.expect(irqsAway(2), nil)
	h.expect(nothing, nil)
	h.expect(irqsAway(1), nil) // before its next scan
	balancer.expectBans("2-3", "2", "NULL", "1")
}

func TestARestartedIRQBalanceIsToldAgain(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000001")
	h.expect(granted, nil)
	assert.Equal(t, "irqbalance is watched", h.Watches(), true)
	assert.Equal(t, "outdated before the restart", h.Outdated(), false)

	// systemd removes the folder. The new process has the same pid, and another configuration.
	balancer.kill()
	assert.OK(h, os.RemoveAll(filepath.Join(h.root, irqbalanceDir)))
	balancer = h.startIRQBalance(1, "00000002")
	assert.Equal(t, "outdated after the restart", h.Outdated(), true)
	h.expect(granted, nil)
	balancer.expectBans("1-3")
	assert.Equal(t, "outdated after a pass", h.Outdated(), false)
}

func TestABanEndsWithIRQBalance(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000001")
	h.expect(granted, nil)
	balancer.kill()
	h.expect(nothing, nil)
	assert.Equal(t, "the stored ban", h.store.IRQBalance, nil)
}

func TestABusyIRQBalanceLearnsThatTheGrantHasEnded(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000000")
	h.expect(granted, tuned)
	balancer.expectBans("2-3")
	balancer.busy.Lock()
	h.restart()
	h.expect(nothing, untuned)
	balancer.busy.Unlock()
	balancer.expectBans("NULL")
}

func TestASilentIRQBalanceHoldsUpNoOtherTuning(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000001")
	balancer.busy.Lock()
	assert.Mentions(t, errors.Join(h.Apply(granted)...), "irqbalance has yet to be told", "timeout")
	h.expectFiles(tuned)
	balancer.busy.Unlock()

	assert.Equal(t, "outdated", h.Outdated(), true)
	h.expect(granted, tuned)
	balancer.expectBans("0,2-3")
}

func TestTheBanIsRememberedWhileIRQBalanceCannotBeReached(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000000")
	h.expect(granted, nil)
	assert.OK(h, os.Chmod(balancer.socket.path, 0))
	var problems []error
	asInThePod(t, func() { problems = h.Apply(nothing) })
	assert.Mentions(t, errors.Join(problems...), "irqbalance has yet to be told")

	assert.OK(h, os.Chmod(balancer.socket.path, 0o755))
	h.restart()
	h.expect(nothing, nil)
	balancer.expectBans("2-3", "NULL")
}
