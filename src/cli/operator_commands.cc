// Images and tokens.

#include "cli/calls.h"
#include "cli/commands.h"
#include "cli/fields.h"
#include "cli/interrupt.h"
#include "cli/pack.h"
#include "model/units.h"

namespace bulkhead::cli {
namespace {

using Row = Table::value_type;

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

}  // namespace bulkhead::cli
