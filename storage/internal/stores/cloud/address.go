//go:build !sinter_quick

package cloud

import (
	"maps"
	"net/url"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"

	"github.com/sinter/sinter/internal/fault"
)

// azureClouds are the domains under which Microsoft and its partners serve storage accounts.
var azureClouds = []string{
	"core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn",
	"storage.azure.net",    // accounts with DNS zone endpoints
	"fabric.microsoft.com", // OneLake
}

// azureCloud returns the one of azureClouds that a domain lies under, or "".
func azureCloud(domain string) string {
	for _, cloud := range azureClouds {
		if strings.HasSuffix(strings.ToLower(domain), "."+cloud) {
			return cloud
		}
	}
	return ""
}

// forAzure returns the properties with which iceberg-go reaches a container at its
// own host. Left alone, iceberg-go takes only the account's name from a location,
// and sends that account's credentials to the public cloud.
func forAzure(root string, properties map[string]string) (map[string]string, error) {
	location, err := url.Parse(root)
	if err != nil {
		return nil, err
	}
	account, domain, _ := strings.Cut(location.Host, ".")
	// A location names the Data Lake service, but the client speaks to the blob service beside it.
	domain = strings.Replace("."+domain, ".dfs.", ".blob.", 1)[1:]
	properties = maps.Clone(properties)

	// A shared key goes only to its own account, because another could replay what the key has signed.
	if !strings.EqualFold(properties[icebergio.ADLSSharedKeyAccountName], account) {
		delete(properties, icebergio.ADLSSharedKeyAccountName)
		delete(properties, icebergio.ADLSSharedKeyAccountKey)
	}

	_, hasSharedKey := properties[icebergio.ADLSSharedKeyAccountName]
	_, hasToken := properties[icebergio.ADLSSasTokenPrefix+location.Hostname()]
	// iceberg-go prefers a shared key to a SAS token, and either to a connection string.
	usesToken := hasToken && !hasSharedKey
	connectionKey := icebergio.ADLSConnectionStringPrefix + account
	connection, hasConnection := properties[connectionKey]
	usesConnection := hasConnection && !hasToken && !hasSharedKey
	connectionHasHost := strings.Contains(connection, "BlobEndpoint=") ||
		strings.Contains(connection, "EndpointSuffix=")

	switch {
	case usesConnection && connectionHasHost:
		// The connection string names its own host.
	case usesConnection && azureCloud(domain) != "":
		properties[connectionKey] = "BlobEndpoint=https://" + account + "." + domain + ";" + connection
	case !usesConnection && endpointServes(properties[icebergio.ADLSEndpoint], domain):
		// The user has named the host.
	case azureCloud(domain) != "", usesToken && domain != "":
		properties[icebergio.ADLSEndpoint] = domain
	default:
		// Anyone who can write a table's metadata can name a host, so an unknown
		// host gets nothing but a token that was issued for it.
		return nil, fault.Errorf(fault.ErrRefused,
			"%s is not in one of Azure's clouds, so Sinter sends it no credentials; if the host is right, "+
				"set %s%[1]s, or %[3]s to the domain of its blob service, or BlobEndpoint in its connection string",
			location.Hostname(), icebergio.ADLSSasTokenPrefix, icebergio.ADLSEndpoint)
	}
	return properties, nil
}

// endpointServes reports whether adls.endpoint applies to the accounts of a domain.
// An emulator or a proxy serves all domains, but one of Azure's clouds does not serve another's.
func endpointServes(endpoint, domain string) bool {
	if endpoint == "" {
		return false
	}
	return domain == "" || azureCloud(endpoint) == "" || azureCloud(endpoint) == azureCloud(domain)
}
