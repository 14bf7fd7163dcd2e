// Images and tokens.

#include "cli/commands.h"
#include "cli/fields.h"
#include "cli/interrupt.h"
#include "cli/pack.h"
#include "model/units.h"

namespace bulkhead::cli {
namespace {

using Row = Table::value_type;

Result<int> CallAndReport(const Arguments& arguments, std::string_view method,
                          std::string_view route, Table (*table)(const json::value&),
                          std::string_view body = "") {
  ASSIGN_OR_RETURN(Client client, Client::FromEnvironment());
  ASSIGN_OR_RETURN(const json::value answer, client.Call(method, route, body));
  return Done(Report(arguments, answer, table));
}

Row ImageRow(const json::value& image) {
  return {Text(image, "name"), FormatSize(Count(image, "size")), Text(image, "digest")};
}

Result<int> ImportImage(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Client client, Client::FromEnvironment());
  CatchInterrupts();
  ASSIGN_OR_RETURN(const Body body, PackImage(arguments.operands[0]));
  ASSIGN_OR_RETURN(const json::value image,
                   client.Upload("/v1/images?name=" + PercentEncoded(arguments.operands[1]), body));
  return Done(
      Report(arguments, image, [](const json::value& answer) { return Table{ImageRow(answer)}; }));
}

Result<int> ListImages(const Arguments& arguments) {
  return CallAndReport(arguments, "GET", "/v1/images", [](const json::value& answer) {
    Table table{{"NAME", "SIZE", "DIGEST"}};
    for (const json::value& image : List(answer, "images")) table.push_back(ImageRow(image));
    return table;
  });
}

Result<int> CreateToken(const Arguments& arguments) {
  json::object request;
  request["tenant"] = arguments.operands[0];
  return CallAndReport(
      arguments, "POST", "/v1/tokens",
      [](const json::value& answer) { return Table{Row{Text(answer, "token")}}; },
      JsonText(request));
}

Result<int> ListTokens(const Arguments& arguments) {
  return CallAndReport(arguments, "GET", "/v1/tokens", [](const json::value& answer) {
    Table table{Row{"ID", "TENANT"}};
    for (const json::value& token : List(answer, "tokens")) {
      table.push_back({Text(token, "id"), Text(token, "tenant")});
    }
    return table;
  });
}

Result<int> RevokeToken(const Arguments& arguments) {
  return CallAndReport(arguments, "DELETE", "/v1/tokens/" + PercentEncoded(arguments.operands[0]),
                       [](const json::value&) { return Table(); });
}

}  // namespace

constexpr Command kImageImportCommand{.name = "image import",
                                      .usage = "[--json] PATH NAME",
                                      .summary = "Make an image from a root folder or its tar",
                                      .example = "rootfs.tar base",
                                      .options = kReportOptions,
                                      .least_operands = 2,
                                      .most_operands = 2,
                                      .run = ImportImage};

constexpr Command kImageListCommand{.name = "image list",
                                    .usage = "[--json]",
                                    .summary = "List images",
                                    .example = "--json",
                                    .options = kReportOptions,
                                    .run = ListImages};

constexpr Command kTokenCreateCommand{.name = "token create",
                                      .usage = "[--json] TENANT",
                                      .summary = "Make a token for a tenant, and print it",
                                      .example = "local",
                                      .options = kReportOptions,
                                      .least_operands = 1,
                                      .most_operands = 1,
                                      .run = CreateToken};

constexpr Command kTokenListCommand{.name = "token list",
                                    .usage = "[--json]",
                                    .summary = "List the ids and tenants of tokens",
                                    .example = "--json",
                                    .options = kReportOptions,
                                    .run = ListTokens};

constexpr Command kTokenRevokeCommand{.name = "token revoke",
                                      .usage = "[--json] ID",
                                      .summary = "Revoke a token, by its id in the list",
                                      .example = "t4w8n2c6p0",
                                      .options = kReportOptions,
                                      .least_operands = 1,
                                      .most_operands = 1,
                                      .run = RevokeToken};

}  // namespace bulkhead::cli
