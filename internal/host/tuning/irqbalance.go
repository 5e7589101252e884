package tuning

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

const (
	irqbalanceDir     = "run/irqbalance"
	irqbalanceTimeout = 2 * time.Second
)

// irqbalance adds the granted CPUs to that daemon's ban. Otherwise it would move
// the interrupts back. A ban lasts as long as the process that was told of it.
type irqbalance struct {
	dir   string
	store *journal.Store

	// inherited is what an earlier corral may have banned. Even if its store is lost, that is not irqbalance's own.
	inherited bitset.Set
	process   balancerProcess  // the last one that was reached
	seen      []balancerSocket // at the last pass
	needed    bool             // the last pass had a ban to keep or to lift
	failed    bool
}

// A balancerSocket stands for one process. Its name has the pid, which can recur.
type balancerSocket struct {
	path string
	made time.Time
}

type balancerProcess struct {
	socket balancerSocket
	own    bitset.Set // the ban of its own configuration
	told   bitset.Set // empty while it has no ban of corral's
}

// outdated reports, cheaply, whether irqbalance has restarted since the last pass, or was not reached.
func (b *irqbalance) outdated() bool {
	if !b.needed {
		return false
	}
	sockets, err := b.sockets()
	return err == nil && (b.failed || !slices.Equal(sockets, b.seen))
}

// keepOff bans the CPUs, or lifts corral's ban if there are none.
func (b *irqbalance) keepOff(cpus bitset.Set) error {
	b.needed = !cpus.Empty() || b.store.IRQBalance != nil
	if !b.needed {
		return nil
	}
	err := b.tellRunningProcess(cpus)
	b.failed = err != nil
	if err == nil {
		return nil
	}
	err = fmt.Errorf("irqbalance has yet to be told: %w", err)
	if cpus.Empty() {
		return err
	}
	return purpose{key: config.KeyIRQs, cpus: cpus}.lack(err)
}

func (b *irqbalance) tellRunningProcess(cpus bitset.Set) error {
	sockets, err := b.sockets()
	if err != nil {
		return err
	}
	b.seen = sockets
	for _, socket := range sockets {
		if cpus.Empty() {
			err = b.lift(socket)
		} else {
			err = b.ban(socket, cpus)
		}
		// Any other failure is that of a process which runs, and still has its ban.
		if !errors.Is(err, errEnded) {
			return err
		}
	}
	b.store.IRQBalance = nil
	b.inherited = bitset.Set{}
	return nil
}

// sockets lists the newest first, since those of ended processes can linger.
func (b *irqbalance) sockets() ([]balancerSocket, error) {
	entries, err := os.ReadDir(b.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // most hosts have none
		return nil, err
	}
	var sockets []balancerSocket
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().Type() == fs.ModeSocket {
			sockets = append(sockets, balancerSocket{path: filepath.Join(b.dir, entry.Name()), made: info.ModTime()})
		}
	}
	slices.SortStableFunc(sockets, func(x, y balancerSocket) int { return y.made.Compare(x.made) })
	return sockets, nil
}

func (b *irqbalance) ban(socket balancerSocket, cpus bitset.Set) error {
	process, known := b.recall(socket)
	if !known {
		banned, err := socket.banned()
		if err != nil {
			return err
		}
		process.own = banned.Minus(b.inherited)
	}
	ban := process.own.Or(cpus)
	if ban.Equal(process.told) {
		return nil
	}
	b.store.IRQBalance = new(process.own)
	if err := b.store.Save(); err != nil {
		return err
	}
	if err := socket.setBan(ban.String()); err != nil {
		return err
	}
	process.told = ban
	b.process = process
	b.inherited = bitset.Set{}
	return nil
}

func (b *irqbalance) lift(socket balancerSocket) error {
	process, known := b.recall(socket)
	if err := socket.setBan("NULL"); err != nil { // back to its own configuration
		return err
	}
	b.store.IRQBalance = nil
	// Its own ban is kept for the next grant, since it reports corral's until its next scan.
	if known {
		b.process = balancerProcess{socket: socket, own: process.own}
	}
	return nil
}

// recall returns what is known of a process without asking it.
func (b *irqbalance) recall(socket balancerSocket) (process balancerProcess, known bool) {
	switch {
	case b.process.socket == socket:
		return b.process, true
	case b.process.socket.path == "" && b.store.IRQBalance != nil: // an earlier corral has asked
		return balancerProcess{socket: socket, own: *b.store.IRQBalance}, true
	}
	return balancerProcess{socket: socket}, false
}

// errEnded means that nothing listens on a socket.
var errEnded = errors.New("irqbalance has ended")

// banned asks for the CPUs that the process avoids.
func (s balancerSocket) banned() (bitset.Set, error) {
	conn, err := s.send("setup")
	if err != nil {
		return bitset.Set{}, err
	}
	defer conn.Close() //nolint:errcheck // the answer has been read
	answer, err := io.ReadAll(io.LimitReader(conn, 1<<20))
	if err != nil {
		return bitset.Set{}, err
	}
	_, mask, found := strings.Cut(string(answer), "BANNED ")
	if !found {
		return bitset.Set{}, fmt.Errorf("%s gave no settings; it answers only root", s.path)
	}
	return parseMask(strings.Trim(mask, " \n\x00")), nil
}

// setBan does not wait. The command has no answer, and stays queued for a process
// that is busy: up to 1.9.3, each new ban keeps irqbalance busy for a whole interval.
func (s balancerSocket) setBan(list string) error {
	// irqbalance 1.8 reads past the end of the list, unless a space ends it.
	conn, err := s.send("settings cpus " + list + " ")
	if err != nil {
		return err
	}
	return conn.Close()
}

func (s balancerSocket) send(command string) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.path})
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, errEnded
	}
	if err != nil {
		return nil, err
	}
	if err := conn.SetDeadline(time.Now().Add(irqbalanceTimeout)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	// It obeys only a message that carries root's credentials.
	credentials := unix.UnixCredentials(&unix.Ucred{
		Pid: int32(os.Getpid()),
		Uid: uint32(os.Geteuid()),
		Gid: uint32(os.Getegid()),
	})
	if _, _, err := conn.WriteMsgUnix([]byte(command), credentials, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
