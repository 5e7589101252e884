// Package systemd reads and sets the runtime properties of units, over
// systemd's private D-Bus socket, which needs no bus daemon.
//
// It does without go-systemd, whose client needs the same dialling code for a socket below another root,
// and opens a second connection for signals that corral does not use.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// Socket is the private socket, below the host's root.
const Socket = "run/systemd/private"

// NoQuota is the quota of a unit that is never throttled.
const NoQuota = math.MaxUint64

const (
	service = "org.freedesktop.systemd1"
	root    = "/org/freedesktop/systemd1"

	allowedCPUs = "AllowedCPUs"
	quota       = "CPUQuotaPerSecUSec"
	memoryMax   = "MemoryMax"
)

// Properties are the values to set.
type Properties struct {
	// SetCPUs says whether to set CPUs, since the empty set is a value too: no limit.
	SetCPUs bool
	CPUs    bitset.Set
	// QuotaPerSecond is in microseconds. 0 leaves it as it is.
	QuotaPerSecond uint64
	// MemoryMax is in bytes. 0 leaves it as it is.
	MemoryMax uint64
}

// Empty reports whether there is nothing to set.
func (p Properties) Empty() bool { return !p.SetCPUs && p.QuotaPerSecond == 0 && p.MemoryMax == 0 }

// Equal reports whether both set the same.
func (p Properties) Equal(o Properties) bool {
	return p.SetCPUs == o.SetCPUs && p.CPUs.Equal(o.CPUs) && p.QuotaPerSecond == o.QuotaPerSecond &&
		p.MemoryMax == o.MemoryMax
}

// Client connects on first use, and again after a failure.
type Client struct {
	socket string
	conn   *dbus.Conn
}

// NewClient returns a client of the socket at a path.
func NewClient(socket string) *Client { return &Client{socket: socket} }

// Close drops the connection. The client can still be used.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // it is of no more use either way
		c.conn = nil
	}
}

// Denied reports whether an error is a security module's refusal, which asking again will not change.
func Denied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || named(err, "org.freedesktop.DBus.Error.AccessDenied")
}

func named(err error, name string) bool {
	refusal, ok := errors.AsType[dbus.Error](err)
	return ok && refusal.Name == name
}

func (c *Client) connect(ctx context.Context) error {
	if c.conn != nil && c.conn.Connected() {
		return nil
	}
	c.Close()
	socket, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err != nil {
		return err
	}
	// The handshake takes no context of its own.
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer stop()
	c.conn, err = dbus.NewConn(socket)
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	return c.conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
}

// Set sets a unit's properties until it stops. A unit that has gone is no error.
// systemd then applies all of the unit's settings to its cgroup again, and not only these.
func (c *Client) Set(ctx context.Context, unit string, p Properties) error {
	const untilItStops = true
	err := c.connect(ctx)
	if err == nil {
		manager := c.conn.Object(service, root)
		err = manager.CallWithContext(ctx, service+".Manager.SetUnitProperties", 0, unit, untilItStops, p.list()).Err
	}
	if err == nil || named(err, service+".NoSuchUnit") {
		return nil
	}
	c.Close()
	return fmt.Errorf("setting the properties of %s: %w", unit, err)
}

// Has reports whether a unit is known to have these properties.
func (c *Client) Has(ctx context.Context, unit string, p Properties) bool {
	if p.SetCPUs {
		cpus, err := c.AllowedCPUs(ctx, unit)
		if err != nil || !cpus.Equal(p.CPUs) {
			return false
		}
	}
	return c.hasNumber(ctx, unit, quota, p.QuotaPerSecond) && c.hasNumber(ctx, unit, memoryMax, p.MemoryMax)
}

// hasNumber takes 0 for any value.
func (c *Client) hasNumber(ctx context.Context, unit, name string, want uint64) bool {
	if want == 0 {
		return true
	}
	have, err := get[uint64](ctx, c, unit, name)
	return err == nil && have == want
}

// AllowedCPUs returns the cpuset that systemd writes whenever it applies a unit.
func (c *Client) AllowedCPUs(ctx context.Context, unit string) (bitset.Set, error) {
	mask, err := get[[]byte](ctx, c, unit, allowedCPUs)
	var members []int
	for n := range min(8*len(mask), bitset.Limit) {
		if mask[n/8]>>(n%8)&1 == 1 {
			members = append(members, n)
		}
	}
	return bitset.Of(members...), err
}

func get[T any](ctx context.Context, c *Client, unit, name string) (value T, err error) {
	object := []byte(root + "/unit/")
	for _, b := range []byte(unit) {
		object = fmt.Appendf(object, "_%02x", b) // systemd takes any byte in its escaped form
	}
	kind := service + ".Scope"
	if strings.HasSuffix(unit, ".slice") {
		kind = service + ".Slice"
	}
	err = c.connect(ctx)
	if err == nil {
		target := c.conn.Object(service, dbus.ObjectPath(object))
		err = target.CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, kind, name).Store(&value)
	}
	if err != nil {
		c.Close()
		return value, fmt.Errorf("reading %s of %s: %w", name, unit, err)
	}
	return value, nil
}

type property struct {
	Name  string
	Value dbus.Variant
}

func (p Properties) list() (list []property) {
	if p.SetCPUs {
		list = append(list, property{Name: allowedCPUs, Value: dbus.MakeVariant(maskOf(p.CPUs))})
	}
	if p.QuotaPerSecond > 0 {
		list = append(list, property{Name: quota, Value: dbus.MakeVariant(p.QuotaPerSecond)})
	}
	if p.MemoryMax > 0 {
		list = append(list, property{Name: memoryMax, Value: dbus.MakeVariant(p.MemoryMax)})
	}
	return list
}

// maskOf returns systemd's form of a set: a bit each, the lowest byte first.
func maskOf(set bitset.Set) []byte {
	mask := []byte{}
	for n := range set.All() {
		for len(mask) <= n/8 {
			mask = append(mask, 0)
		}
		mask[n/8] |= 1 << (n % 8)
	}
	return mask
}
