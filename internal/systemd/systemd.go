// Package systemd sets the runtime properties of units, over systemd's private
// D-Bus socket, which needs no bus daemon.
package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"

	"github.com/corral-nri/corral/internal/bitset"
)

// Socket is the private socket, below the host's root.
const Socket = "run/systemd/private"

const (
	service = "org.freedesktop.systemd1"
	root    = "/org/freedesktop/systemd1"
)

// Properties are the values to set. An empty one is left as it is.
type Properties struct {
	CPUs, Mems     bitset.Set
	QuotaPerSecond uint64 // microseconds; the greatest value means none

	// MayMatch asks first, and sets nothing if the unit has these values:
	// setting any makes systemd rewrite all of the unit's files.
	MayMatch bool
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

func (c *Client) connect(ctx context.Context) error {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err != nil {
		return err
	}
	// The handshake takes no context of its own.
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if c.conn, err = dbus.NewConn(socket); err != nil {
		return errors.Join(err, socket.Close())
	}
	return c.conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))})
}

type property struct {
	Name  string
	Value dbus.Variant
}

// SetProperties sets a unit's properties until it stops. A unit that has gone is no error.
func (c *Client) SetProperties(ctx context.Context, unit string, p Properties) (err error) {
	if c.conn == nil || !c.conn.Connected() {
		c.Close()
		err = c.connect(ctx)
	}
	if err == nil && (!p.MayMatch || !c.has(ctx, unit, p)) {
		const untilItStops = true
		err = c.conn.Object(service, root).
			CallWithContext(ctx, service+".Manager.SetUnitProperties", 0, unit, untilItStops, p.list()).Err
	}
	if refusal, ok := errors.AsType[dbus.Error](err); err == nil || ok && refusal.Name == service+".NoSuchUnit" {
		return nil
	}
	c.Close()
	return fmt.Errorf("setting the properties of %s: %w", unit, err)
}

func (c *Client) has(ctx context.Context, unit string, p Properties) bool {
	object, kind := []byte(root+"/unit/"), ".Scope"
	for _, b := range []byte(unit) {
		object = fmt.Appendf(object, "_%02x", b) // systemd takes any byte in its escaped form
	}
	if strings.HasSuffix(unit, ".slice") {
		kind = ".Slice"
	}
	for _, want := range p.list() {
		var have dbus.Variant
		call := c.conn.Object(service, dbus.ObjectPath(object)).CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, service+kind, want.Name)
		if call.Store(&have) != nil {
			return false
		}
		if mask, ok := have.Value().([]byte); ok {
			have = dbus.MakeVariant(bytes.TrimRight(mask, "\x00"))
		}
		if !reflect.DeepEqual(have.Value(), want.Value.Value()) {
			return false
		}
	}
	return true
}

func (p Properties) list() (list []property) {
	if !p.CPUs.Empty() {
		list = append(list, property{"AllowedCPUs", mask(p.CPUs)})
	}
	if !p.Mems.Empty() {
		list = append(list, property{"AllowedMemoryNodes", mask(p.Mems)})
	}
	if p.QuotaPerSecond > 0 {
		list = append(list, property{"CPUQuotaPerSecUSec", dbus.MakeVariant(p.QuotaPerSecond)})
	}
	return list
}

// mask is systemd's form of a set: a bit each, the lowest byte first.
func mask(set bitset.Set) dbus.Variant {
	members := set.List()
	bits := make([]byte, members[len(members)-1]/8+1)
	for _, n := range members {
		bits[n/8] |= 1 << (n % 8)
	}
	return dbus.MakeVariant(bits)
}
