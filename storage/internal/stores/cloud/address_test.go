//go:build !sinter_quick

package cloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/props"
)

// These tests make clients and look at their addresses. They send no request.

type strs = map[string]string

const (
	chinaHost  = "acct.dfs.core.chinacloudapi.cn"
	publicHost = "acct.dfs.core.windows.net"
	stackHost  = "acct.dfs.stack.example"
)

func sharedKey(account string) strs {
	return strs{"adls.auth.shared-key.account.name": account, "adls.auth.shared-key.account.key": "aHVzaA=="}
}

func containerURL(t *testing.T, host string, properties strs) (string, error) {
	store, err := New(props.New(nil))
	require.NoError(t, err)
	d, err := store.driver(t.Context(), "abfss://c@"+host+"/", properties)
	if err != nil {
		return "", err
	}
	return d.(azure).container.URL(), nil
}

func TestAzureLocationGoesToItsOwnHost(t *testing.T) {
	for host, want := range (strs{
		publicHost:                              "acct.blob.core.windows.net",
		chinaHost:                               "acct.blob.core.chinacloudapi.cn",
		stackHost:                               "acct.blob.stack.example",
		"acct.blob.core.usgovcloudapi.net":      "acct.blob.core.usgovcloudapi.net",
		"acct.privatelink.dfs.core.windows.net": "acct.privatelink.blob.core.windows.net",
		"acct.z7.dfs.storage.azure.net":         "acct.z7.blob.storage.azure.net",
		"onelake.dfs.fabric.microsoft.com":      "onelake.blob.fabric.microsoft.com",
	}) {
		got, err := containerURL(t, host, strs{"adls.sas-token.other.dfs.core.windows.net": "sig=other", "adls.sas-token." + host: "sig=own"})
		require.NoError(t, err)
		assert.Equal(t, "https://"+want+"/c?sig=own", got)
	}
}

func TestAzureHostUnderEachSetting(t *testing.T) {
	const china = "https://acct.blob.core.chinacloudapi.cn/c"
	for name, c := range map[string]struct {
		properties strs
		want       string
	}{
		"shared key":               {sharedKey("acct"), china},
		"string without a host":    {strs{"adls.connection-string.acct": "AccountName=acct;SharedAccessSignature=sig=s"}, china + "?sig=s"},
		"string with a host":       {strs{"adls.connection-string.acct": "BlobEndpoint=http://127.0.0.1:1/acct;SharedAccessSignature=sig=s"}, "http://127.0.0.1:1/acct/c?sig=s"},
		"an emulator's endpoint":   {strs{"adls.sas-token." + chinaHost: "sig=s", "adls.endpoint": "127.0.0.1:1"}, "https://127.0.0.1:1/acct/c?sig=s"},
		"another cloud's endpoint": {strs{"adls.sas-token." + chinaHost: "sig=s", "adls.endpoint": "blob.core.windows.net"}, china + "?sig=s"},
	} {
		got, err := containerURL(t, chinaHost, c.properties)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestSharedKeyServesOnlyItsAccount(t *testing.T) {
	properties := sharedKey("other")
	properties["adls.sas-token."+publicHost] = "sig=own"
	got, err := containerURL(t, publicHost, properties)
	require.NoError(t, err)
	assert.Equal(t, "https://acct.blob.core.windows.net/c?sig=own", got)

	chosen, err := forAzure("abfss://c@"+publicHost+"/", sharedKey("other"))
	require.NoError(t, err)
	assert.Equal(t, strs{"adls.endpoint": "blob.core.windows.net"}, chosen)
}

func TestUnknownAzureHostGetsNoCredentials(t *testing.T) {
	for _, host := range []string{stackHost, "acct", publicHost + ".example", "acct.notcore.windows.net", "acct.example#.core.windows.net"} {
		for _, properties := range []strs{
			{},
			{"adls.auth.managed-identity.enabled": "true"},
			{"adls.sas-token." + publicHost: "sig=s"},
			{"adls.connection-string.acct": "AccountName=acct;SharedAccessSignature=sig=s"},
			sharedKey("acct"),
		} {
			_, err := forAzure("abfss://c@"+host+"/", properties)
			require.ErrorIs(t, err, fault.ErrRefused, "%s with %v", host, properties)
		}
	}
	properties := sharedKey("acct")
	properties["adls.endpoint"] = "blob.stack.example"
	got, err := containerURL(t, stackHost, properties)
	require.NoError(t, err)
	assert.Equal(t, "https://acct.blob.stack.example/c", got)
}
